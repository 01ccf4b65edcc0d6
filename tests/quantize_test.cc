// `hone quantize`, as its users run it.
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

class QuantizeTest : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    ASSERT_THAT(Hone({"opt", "residual.relay", "--random-params", "-o", "m.relay"}), Succeeds());
    WriteArrays("samples.npz", {{"x", samples_}});
    WriteArrays("in.npz", {{"x", RandomArray(DType::kFloat32, {1, 3, 12, 12}, random_)}});
  }

  json Quantize(std::vector<std::string> flags, const std::string& output = "q.relay") {
    flags.insert(flags.begin(), {"quantize", "m.relay", "-o", output});
    return Report(flags);
  }

  Array Run(const std::string& model, const std::string& input = "in.npz") {
    EXPECT_THAT(Hone({"run", model, "-i", input, "-o", model + ".npz"}), Succeeds());
    return frontend::ReadNpz(model + ".npz")->front().array;
  }

  // Close to the float model on an input that calibration never saw, but not the same.
  void ExpectRounded(const std::string& model, const std::string& input = "in.npz") {
    const Array actual = Run(model, input);
    const Array exact = Run("m.relay", input);
    EXPECT_EQ(DescribeMismatch(actual, exact, 0.03), "");
    EXPECT_NE(DescribeMismatch(actual, exact), "");
  }

  Random random_{1};
  Array samples_ = RandomArray(DType::kFloat32, {16, 3, 12, 12}, random_);
};

TEST_F(QuantizeTest, WritesAModelThatRunsOnIntegersAndReportsTheWorstLayerFirst) {
  const json report = Quantize({"--calibration", "samples.npz"});
  EXPECT_EQ(report["samples"], 16);
  ASSERT_EQ(report["layers"].size(), 5);
  for (size_t i = 1; i < 5; ++i)
    EXPECT_GE(report["layers"][i - 1]["error"], report["layers"][i]["error"]);
  EXPECT_GT(report["layers"][4]["error"], 1e-4);
  EXPECT_LT(report["outputs"][0]["error"], 0.03);
  ExpectRounded("q.relay");

  const Finished loops = Hone({"compile", "q.relay", "--emit", "loops", "--target", "cascadelake"});
  EXPECT_THAT(loops.out,
              AllOf(HasSubstr("dot<1>"), Not(testing::ContainsRegex("prepared b[0-9]+: float32"))));
  EXPECT_THAT(Hone({"verify", "q.relay", "-i", "in.npz"}), Succeeds());
  EXPECT_EQ(Report({"tune", "q.relay", "--trials", "24"})["failures"], json::object());
}

TEST_F(QuantizeTest, AProfileAndAFolderGiveTheSameModelAsTheFile) {
  Quantize({"--calibration", "samples.npz", "--save-profile", "p.json"});
  Write("saved.json", "\xEF\xBB\xBF" + Read("p.json") + "\r\n");
  EXPECT_TRUE(Quantize({"--profile", "saved.json"}, "again.relay")["layers"].empty());
  EXPECT_TRUE(Read("again.relay") == Read("q.relay"));

  std::filesystem::create_directory("folder");
  Write("folder/notes.txt", "not a sample");
  for (int i = 0; i < 16; ++i) {
    const Shape shape = i % 2 == 0 ? Shape{1, 3, 12, 12} : Shape{1, 1, 3, 12, 12};
    const Array one(DType::kFloat32, shape, samples_.data() + i * samples_.byte_size() / 16,
                    nullptr);
    WriteArrays(absl::StrCat("folder/", 10 + i, ".npz"), {{"x", one}});
  }
  Quantize({"--calibration", "folder"}, "again.relay");
  EXPECT_TRUE(Read("again.relay") == Read("q.relay"));

  EXPECT_EQ(
      Quantize({"--profile", "p.json", "--keep-float", "nn.conv2d#?,nn.dense"})["quantized_layers"],
      1);
  ExpectRounded("q.relay");
}

TEST_F(QuantizeTest, PercentileAndEntropyResistAnOutlier) {
  Array samples = RandomArray(DType::kFloat32, {64, 3, 12, 12}, random_);
  samples.SetFloat(7, 6);
  WriteArrays("outlier.npz", {{"x", samples}});
  Quantize({"--calibration", "outlier.npz", "--save-profile", "p.json"});
  const auto first_layers_error = [&](std::vector<std::string> flags) -> double {
    flags.insert(flags.end(), {"--profile", "p.json", "--calibration", "in.npz", "--keep-float",
                               "*#*,nn.dense"});
    return Quantize(flags)["layers"][0]["error"];
  };
  const double widest = first_layers_error({"--method", "minmax"});
  EXPECT_LT(first_layers_error({"--percentile", "99.99"}), 0.6 * widest);
  EXPECT_LT(first_layers_error({"--method", "entropy"}), 0.6 * widest);
}

TEST_F(QuantizeTest, SizesStayOpenAndUnevenChannelsKeepTheirPrecision) {
  Array gains(DType::kFloat32, {24});
  Array weights = RandomArray(DType::kFloat32, {9, 24}, random_);
  for (int i = 0; i < 24; ++i) gains.SetFloat(i, i == 5 ? 100 : 1);
  for (int i = 5; i < weights.size(); i += 24) weights.SetFloat(i, weights.GetFloat(i) / 100);
  WriteArrays("weights.npz", {{"gains", gains}, {"w", weights}});
  Write("open.relay", R"(def @main(%x: Tensor[(1, ?, 24), float32], %gains: Tensor[(24), float32],
                                   %w: Tensor[(9, 24), float32]) { nn.dense(%x * %gains, %w) })");
  ASSERT_THAT(Hone({"opt", "open.relay", "--params", "weights.npz", "-o", "m.relay"}), Succeeds());
  WriteArrays("samples.npz", {{"x", RandomArray(DType::kFloat32, {8, 128, 24}, random_)}});
  Quantize({"--calibration", "samples.npz"});
  WriteArrays("in.npz", {{"x", RandomArray(DType::kFloat32, {1, 7, 24}, random_)}});
  // One scale for all of the channels would give 40%.
  EXPECT_EQ(DescribeMismatch(Run("q.relay"), Run("m.relay"), 0.08), "");
  ExpectRefusal(
      {"quantize", "m.relay", "--calibration", "samples.npz", "--partition", "-o", "p.relay"},
      {"--input-shapes"});
}

TEST_F(QuantizeTest, APartitionsMiddleNeedsNoFloats) {
  Quantize({"--calibration", "samples.npz", "--partition", "fully_integral"});
  ExpectRounded("q.relay");
  const Finished middle = Hone(
      {"compile", "q.relay", "--entry", "quantized_main", "--target", "c", "--emit", "source"});
  ASSERT_THAT(middle, Succeeds());
  EXPECT_THAT(middle.out, Not(testing::ContainsRegex("float|double")));

  // The three parts, one after another, are the whole.
  std::string input = "in.npz";
  for (const char* part : {"quantize_inputs", "quantized_main", "dequantize_outputs"}) {
    ASSERT_THAT(Hone({"run", "q.relay", "--entry", part, "-i", input, "-o", "out.npz"}),
                Succeeds());
    WriteArrays(input = absl::StrCat(part, ".npz"),
                {{"input0", frontend::ReadNpz("out.npz")->front().array}});
  }
  EXPECT_EQ(DescribeMismatch(frontend::ReadNpz(input)->front().array, Run("q.relay")), "");
  ExpectRefusal({"run", "q.relay", "--entry", "middle"}, {"@middle", "@quantized_main"});

  const std::vector<std::string> mixed = {"quantize",     "m.relay",       "-o",
                                          "p.relay",      "--calibration", "samples.npz",
                                          "--keep-float", "nn.conv2d#2",   "--partition"};
  std::vector<std::string> strict = mixed;
  strict.emplace_back("fully_integral");
  ExpectRefusal(strict, {"not integer only", "nn.conv2d"});
  ASSERT_THAT(Hone(mixed), Succeeds());
  ExpectRounded("p.relay");
}

TEST_F(QuantizeTest, OptPartitionsAProgramThatIsQuantizedAlready) {
  const auto program = [](const char* tail) {
    return absl::StrCat(R"(def @main(%x: Tensor[(2, 4), float32], %w: Tensor[(3, 4), int8]) {
      %q = cast(clip(round(%x * 16f), a_min=-127f, a_max=127f), dtype="int8");
      %y = cast(nn.dense(%q, %w, out_dtype="int32"), dtype="float32") * 0.0625f; )",
                        tail, "}");
  };
  Write("a.relay", program("(%y, %q)"));
  ASSERT_THAT(Hone({"opt", "a.relay", "--passes", "partition-fully-integral", "-o", "b.relay"}),
              Succeeds());
  const std::vector<frontend::NamedArray> inputs = RandomParameters("a.relay", 1);
  WriteArrays("in.npz", inputs);
  Run("b.relay");
  ExpectInterpretersResult("a.relay", inputs, "b.relay.npz");
  Write("a.relay", program("nn.softmax(%y)"));
  EXPECT_THAT(Hone({"opt", "a.relay", "--passes", "partition"}), Succeeds());
  ExpectRefusal({"opt", "a.relay", "--passes", "partition-fully-integral"},
                {"dequantize_outputs", "nn.softmax"});
}

TEST_F(QuantizeTest, BadSamplesAndFlagsAreNamed) {
  const auto refuses = [&](const std::vector<frontend::NamedArray>& arrays,
                           const std::vector<std::string>& words) {
    WriteArrays("bad.npz", arrays);
    ExpectRefusal({"quantize", "m.relay", "--calibration", "bad.npz", "-o", "q.relay"}, words);
  };
  refuses({{"x", Array(DType::kFloat32, {0, 3, 12, 12})}}, {"bad.npz", "no samples"});
  refuses({}, {"bad.npz"});
  refuses({{"x", Array(DType::kFloat32, {4, 12, 12, 3})}},
          {"'x'", "(1, 12, 12, 3)", "(1, 3, 12, 12)"});
  refuses({{"y", samples_}}, {"'x'", "'y'"});
  Array odd(DType::kFloat32, {4, 3, 12, 12});
  odd.SetFloat(2 * 3 * 12 * 12 + 5, NAN);
  refuses({{"x", odd}}, {"sample 2", "element 5", "finite"});
  for (int64_t i = 0; i < odd.size(); ++i) odd.SetFloat(i, 3.4e38);
  refuses({{"x", odd}}, {"sample 0", "not finite"});

  std::filesystem::create_directory("empty");
  const std::vector<std::string> start = {"quantize", "m.relay", "-o", "q.relay"};
  const auto with = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), start.begin(), start.end());
    return flags;
  };
  ExpectRefusal(with({"--calibration", "empty"}), {"empty", "no samples"});
  ExpectRefusal(with({"--calibration", "samples.npz", "--keep-float", "fc"}),
                {"'fc'", "nn.conv2d"});
  ExpectRefusal(with({"--calibration", "samples.npz", "--keep-float", "*"}), {"every layer"});
  ExpectRefusal(with({"--calibration", "samples.npz", "--save-profile", "samples.npz"}),
                {"samples"});
  ExpectRefusal(with({"--profile", "samples.npz"}), {"samples.npz", "profile"});
  Write("other.json",
        R"({"format": "hone-calibration", "version": 1, "samples": 1, "tensors": {}})");
  ExpectRefusal(with({"--profile", "other.json"}), {"lacks 'x'"});
  ExpectRefusal(start, {"--calibration"}, 2);
  ExpectRefusal(with({"--calibration", "samples.npz", "--percentile", "nan"}), {"--percentile"}, 2);
  ExpectRefusal({"quantize", "row_sums.relay", "--profile", "other.json", "-o", "q.relay"},
                {"no convolution"});
}

}  // namespace
}  // namespace hone
