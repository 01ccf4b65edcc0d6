// The test cases of the onnx package, against known_refusals.txt.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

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

std::string Folder(const std::string& name) {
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

// These expect sums to wrap around, where the specification says that they saturate.
bool ContradictsSpecification(std::string_view name) {
  return name.starts_with("node/test_qlinearmatmul_") &&
         name.find("_int8_") != std::string_view::npos;
}

// These expect 1.9e-7, the rounding error of a float32 FFT, where the exact result is 0.
bool ExpectsRoundingError(std::string_view name) {
  return name.starts_with("node/test_dft_inverse");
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
    const CaseOutcome outcome = RunOnnxCase(Folder(name), {.in_norm = ExpectsRoundingError(name)});
    SCOPED_TRACE(name + ": " + outcome.message);
    if (ContradictsSpecification(name)) {
      EXPECT_THAT(outcome.message, HasSubstr("output 0"));
    } else if (const auto known = refusals.find(name); known != refusals.end()) {
      EXPECT_EQ(outcome.kind, kRefused);
      EXPECT_THAT(outcome.message, HasSubstr(known->second));
    } else {
      EXPECT_NE(outcome.kind, kFailed);
      EXPECT_FALSE(outcome.kind == kRefused && outcome.is_plain);
    }
  }
}

TEST_P(ConformanceTest, NoSampleIsWrongWithItsSizesLeftOpen) {
  int passed = 0;
  for (const std::string& name : Part(7)) {
    if (ContradictsSpecification(name)) continue;
    const CaseOutcome outcome =
        RunOnnxCase(Folder(name), {.open_sizes = true, .in_norm = ExpectsRoundingError(name)});
    EXPECT_NE(outcome.kind, kFailed) << name << ": " << outcome.message;
    passed += outcome.kind == kPassed ? 1 : 0;
  }
  EXPECT_GE(passed, 15);
}

INSTANTIATE_TEST_SUITE_P(Parts, ConformanceTest, ::testing::Range(0, ConformanceTest::kParts));

TEST(OperatorPageTest, IsCurrent) {
  EXPECT_EQ(Contents("docs/onnx-operators.md"), OnnxOperatorPage())
      << "run: tools/bazel run //compiler/frontend:onnx_operator_page >docs/onnx-operators.md";
}

}  // namespace
}  // namespace hone
