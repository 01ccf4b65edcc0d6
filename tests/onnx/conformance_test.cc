// The test cases of the onnx package, against known_refusals.txt.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "compiler/frontend/onnx/operator_page.h"
#include "support/files.h"
#include "support/testing.h"
#include "tests/onnx/cases.h"

namespace hone {
namespace {

using enum CaseOutcome::Kind;
using ::testing::HasSubstr;

std::string Contents(const std::string& path) { return std::string(ReadFile(path).value().bytes); }

// The newest onnx generates its node tests, and has dropped the PyTorch sets, which the build's
// has.
std::string Folder(const std::string& name) {
  if (name.starts_with("node")) {
    const std::string text = Contents(std::getenv("ONNX_NODE_CASES"));
    return text.substr(0, text.find('\n')) + name.substr(4);
  }
  return Contents(std::getenv("ONNX_TEST_DATA")) + "/" + name;
}

// Like "node/test_abs".
std::vector<std::string> CaseNames() {
  std::vector<std::string> names;
  for (const std::string set : {"node", "pytorch-converted", "pytorch-operator", "simple"}) {
    for (const auto& entry : std::filesystem::directory_iterator(Folder(set))) {
      if (std::filesystem::exists(entry.path() / "model.onnx"))
        names.push_back(set + "/" + entry.path().filename().string());
    }
  }
  std::ranges::sort(names);
  return names;
}

// For each case, words of its message.
std::map<std::string, std::string> KnownRefusals() {
  std::map<std::string, std::string> refusals;
  const std::string text = Contents("tests/onnx/known_refusals.txt");
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (!line.starts_with('#'))
      refusals.insert(
          std::pair<std::string, std::string>(absl::StrSplit(line, absl::MaxSplits(": ", 1))));
  }
  return refusals;
}

// These hold in norm, but not for each element. They expect a float32 FFT's rounding error where
// the result is 0, or more digits of a value near 0 than the operators' types leave.
bool IsComparedInNorm(std::string_view name) {
  return name.starts_with("node/test_dft_inverse") || name.starts_with("node/test_geglu") ||
         name.starts_with("node/test_sce_small_loss_float32_sum") ||
         (name.starts_with("node/test_logsoftmax_small_log_probability_float16") &&
          absl::StrContains(name, "_expanded")) ||
         name == "node/test_attention_4d_causal_fp16_expanded";
}

bool IsDisputed(std::string_view name) {
  // These expect the very numbers that NumPy's generator drew, which ONNX does not specify.
  if (name.starts_with("node/test_bernoulli")) return true;
  // It counts what a window overhangs as padding. ONNX Runtime and PyTorch do not, nor did
  // onnx 1.21.
  return name ==
         "node/test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True";
}

class ConformanceTest : public ::testing::TestWithParam<int> {
 public:
  static constexpr int kParts = 8;

 protected:
  static std::vector<std::string> Part(size_t stride) {
    const std::vector<std::string> names = CaseNames();
    std::vector<std::string> part;
    for (size_t i = GetParam() * stride; i < names.size(); i += kParts * stride)
      part.push_back(names[i]);
    return part;
  }
};

TEST_P(ConformanceTest, EachCasePassesOrIsKnownToBeRefused) {
  const std::map<std::string, std::string> refusals = KnownRefusals();
  for (const std::string& name : Part(1)) {
    const CaseOutcome outcome = RunOnnxCase(Folder(name), {.in_norm = IsComparedInNorm(name)});
    SCOPED_TRACE(name + ": " + outcome.message);
    if (const auto known = refusals.find(name); known != refusals.end()) {
      EXPECT_EQ(outcome.kind, kRefused);
      EXPECT_THAT(outcome.message, HasSubstr(known->second));
    } else {
      EXPECT_TRUE(outcome.kind != kFailed || IsDisputed(name));
      EXPECT_FALSE(outcome.kind == kRefused && outcome.is_plain);
    }
  }
}

TEST_P(ConformanceTest, NoSampleIsWrongWithItsSizesLeftOpen) {
  int passed = 0;
  for (const std::string& name : Part(7)) {
    const CaseOutcome outcome = RunOnnxCase(
        Folder(name), {.open_sizes = true,
                       .in_norm = IsComparedInNorm(name) || name.starts_with("node/test_dft")});
    EXPECT_TRUE(outcome.kind != kFailed || IsDisputed(name)) << name << ": " << outcome.message;
    passed += outcome.kind == kPassed ? 1 : 0;
  }
  EXPECT_GE(passed, 15);
}

INSTANTIATE_TEST_SUITE_P(Parts, ConformanceTest, ::testing::Range(0, ConformanceTest::kParts));

TEST(OperatorPageTest, IsCurrent) {
  EXPECT_EQ(Contents("docs/onnx-operators.md"), frontend::OnnxOperatorPage())
      << "run: tools/bazel run //compiler/frontend:onnx_operator_page >docs/onnx-operators.md";
}

}  // namespace
}  // namespace hone
