// `hone inspect`, and libraries whose sizes stay open.
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "support/sha256.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

using OnnxCommandsTest = Sandbox;

TEST_F(OnnxCommandsTest, InspectDescribesAModel) {
  const Json open = Report({"inspect", "affine.onnx"});
  EXPECT_EQ(open["inputs"],
            Json::parse(R"([{"name": "x", "dtype": "float32", "shape": ["rows", 3]}])"));
  EXPECT_EQ(open["operators"]["Relu"], 1);
  EXPECT_TRUE(open["unsupported"].empty());
  EXPECT_EQ(open["flops_at"], "x:[64,3]");
  const Json fixed = Report({"inspect", "affine.onnx", "--input-shapes", "x:[128,3]"});
  EXPECT_EQ(fixed["flops"], 2 * open["flops"].get<double>());
  EXPECT_FALSE(fixed.contains("flops_at"));
  EXPECT_THAT(Hone({"inspect", "zoo:tiny-cnn"}).out,
              AllOf(HasSubstr("nn.conv2d"), HasSubstr("GFLOP")));
}

TEST_F(OnnxCommandsTest, InspectListsAllThatIsUnsupported) {
  Write("odd.onnx", absl::StrReplaceAll(Read("affine.onnx"), {{"Relu", "Zulu"}, {"Add", "Odd"}}));
  const Finished inspected = Hone({"inspect", "odd.onnx"});
  EXPECT_THAT(inspected, Succeeds());
  EXPECT_THAT(inspected.out,
              AllOf(HasSubstr("x: float32 [rows, 3]"), HasSubstr("Zulu, at node 'rectify'"),
                    HasSubstr("Odd, at node 'shift'")));
}

TEST_F(OnnxCommandsTest, InspectReadsALibraryThatCannotRunHere) {
  ASSERT_THAT(
      Hone({"compile", "affine.onnx", "--target", "aarch64", "--threads", "3", "-o", "m.so"}),
      Succeeds());
  const Json library = Report({"inspect", "m.so"});
  EXPECT_EQ(absl::StrCat("hone ", library["hone_version"].get<std::string>(), "\n"),
            Hone({"--version"}).out);
  EXPECT_EQ(library["threads"], 3);
  EXPECT_EQ(library["inputs"], Report({"inspect", "affine.onnx"})["inputs"]);
  EXPECT_THAT(Hone({"inspect", "m.so"}).out,
              HasSubstr("SHA-256 of the model: " + Sha256(Read("affine.onnx"))));
}

TEST_F(OnnxCommandsTest, ALibraryRunsTheKernelsOfTheNearestTypicalShapes) {
  std::vector<std::string> arguments = {"tune", "affine.onnx", "-o", "m.so", "--trials", "4"};
  for (const char* shapes : {"x:[2,3]", "x:[500,3]", "x:[30,3]"})
    arguments.insert(arguments.end(), {"--typical-shapes", shapes});
  const Json tuned = Report(arguments);
  EXPECT_EQ(tuned["typical_shapes"].at(1)["shapes"], "x:[500,3]");
  EXPECT_EQ(tuned["library"]["from_records"], tuned["library"]["kernels"]);

  Random random(1);
  const auto kernels_at = [&](int64_t rows) {
    const std::vector<frontend::NamedArray> inputs = {
        {"x", RandomArray(DType::kFloat32, {rows, 3}, random)}};
    WriteArrays("x.npz", inputs);
    const Json run = Report({"run", "m.so", "-i", "x.npz", "-o", "y.npz", "--profile"});
    ExpectInterpretersResult("affine.onnx", inputs, "y.npz");
    std::set<std::string> kernels;
    for (const Json& kernel : run["profile"]) {
      if (kernel["ms"] > 0) kernels.insert(kernel["kernel"]);
    }
    return kernels;
  };
  EXPECT_EQ(kernels_at(1), kernels_at(7));
  EXPECT_NE(kernels_at(7), kernels_at(8));
  EXPECT_EQ(kernels_at(8), kernels_at(120));
  EXPECT_NE(kernels_at(120), kernels_at(125));
}

}  // namespace
}  // namespace hone
