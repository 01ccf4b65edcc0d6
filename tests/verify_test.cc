// `hone verify`, the roofline and the trace.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/sandbox.h"

namespace hone {
namespace {

using ::nlohmann::json;
using ::testing::HasSubstr;

Array Floats(const Shape& shape, const std::vector<double>& values, DType type = DType::kFloat32) {
  return Array::FromFloats(type, shape, values);
}

class VerifyTest : public Sandbox {
 protected:
  Finished VerifyAffine(const Array& expected) {
    WriteArrays("in.npz", {{"x", Floats({2, 3}, {1, 0, 2, -1, 0, 0})}});
    WriteArrays("out.npz", {{"y", expected}});
    return Hone({"verify", "affine.onnx", "-i", "in.npz", "--expect", "out.npz", "--dump", "d"});
  }
};

TEST_F(VerifyTest, ARightModelMatchesTheInterpreter) {
  const Finished verify = Hone({"verify", "cnn.relay", "--random-params", "--json"});
  ASSERT_THAT(verify, Succeeds());
  const json report = json::parse(verify.out);
  EXPECT_EQ(report["reference"], "interpreter");
  EXPECT_EQ(report["matches"], true);
  EXPECT_EQ(report["outputs"].size(), 2);
}

TEST_F(VerifyTest, ExpectedOutputsMayBeFloat64) {
  const Finished verify = VerifyAffine(Floats({2, 2}, {11.5, 13.0001, 0, 0}, DType::kFloat64));
  ASSERT_THAT(verify, Succeeds());
  EXPECT_THAT(verify.out, HasSubstr("with the expected outputs\ny: matches"));
}

TEST_F(VerifyTest, WrongExpectedOutputsFailAndBlameNoKernel) {
  const Finished verify = VerifyAffine(Floats({2, 2}, {11.5, 13.01, 0, 0}));
  EXPECT_EQ(verify.status, 1);
  EXPECT_THAT(verify.out, HasSubstr("y: differs"));
  EXPECT_THAT(verify.out, HasSubstr("Every kernel agrees"));
  EXPECT_TRUE(std::filesystem::is_empty("d"));
}

// In whatever order float32 adds three columns, it loses the 1 in some row.
TEST_F(VerifyTest, NamesAndDumpsAKernelThatDiverges) {
  Write("sum.relay", R"(#[version = "0.0.5"]
      def @main(%x: Tensor[(3, 3), float32]) { sum(%x, axis=[1]) })");
  constexpr double kBig = 0x1p30;
  const Array x = Floats({3, 3}, {1, kBig, -kBig, kBig, 1, -kBig, kBig, -kBig, 1});
  WriteArrays("in.npz", {{"x", x}});
  const Finished verify = Hone({"verify", "sum.relay", "-i", "in.npz", "--dump", "d", "--json"});
  EXPECT_EQ(verify.status, 1);
  const json report = json::parse(verify.out);
  EXPECT_EQ(report["matches"], false);
  EXPECT_EQ(report["divergence"]["kernel"], "kernel0");
  EXPECT_EQ(report["divergence"]["schedule"], "estimate");
  ASSERT_OK_AND_ASSIGN(const std::vector<frontend::NamedArray> dump,
                       frontend::ReadNpz(report["dump"]));
  ASSERT_EQ(dump.size(), 3);
  EXPECT_EQ(dump[0].array, x);
  EXPECT_EQ(dump[2].name, "expected0");
  EXPECT_EQ(dump[2].array, Floats({3}, {1, 1, 1}));
  EXPECT_NE(dump[1].array, dump[2].array);
}

TEST_F(VerifyTest, RefusesWhatItCannotCompare) {
  WriteArrays("out.npz", {{"z", Floats({2}, {1, 2})}});
  ExpectRefusal({"verify", "row_sums.relay", "--expect", "out.npz", "--dump", "d"},
                {"out.npz", "no array for the output 'output'", "no output 'z'"});
  ExpectRefusal({"verify", "row_sums.relay", "--dump", "out.npz"}, {"cannot create out.npz"});
  ASSERT_THAT(Hone({"compile", "row_sums.relay", "-o", "m.so"}), Succeeds());
  ExpectRefusal({"verify", "m.so"}, {"compiled library", "--expect", "--model"}, 2);
}

TEST_F(VerifyTest, NoOutputMayReplaceExternalData) {
  const std::string data = "weights/divergence.npz";
  std::filesystem::create_directory("weights");
  Write(data, std::string(8, '\0'));
  Write("unused.bin", std::string(8, '\0'));
  std::filesystem::create_symlink(data, "link");
  for (const char* command : {"tune", "compile", "run"}) {
    for (const char* path : {data.c_str(), "link", "./unused.bin"}) {
      ExpectRefusal({command, "external.onnx", "-o", path}, {"external data", "give -o"});
    }
  }
  ExpectRefusal({"run", "external.onnx", "--trace", data}, {"external data", "give --trace"});
  ExpectRefusal({"verify", "external.onnx", "--dump", "weights"}, {"external data", "give --dump"});
  Write("old", "an earlier output");
  EXPECT_THAT(Hone({"compile", "external.onnx", "-o", "old"}), Succeeds());
}

TEST_F(VerifyTest, ALibrarysProfileHasItsRoofline) {
  ASSERT_THAT(Hone({"compile", "affine.onnx", "--input-shapes", "x:[5,3]", "-o", "m.so"}),
              Succeeds());
  const Finished run = Hone({"run", "m.so", "--profile", "--json"});
  ASSERT_THAT(run, Succeeds());
  const json report = json::parse(run.out);
  const json& kernel = report["profile"].at(0);
  EXPECT_EQ(kernel["bytes"], 4 * (5 * 3 + 3 * 2 + 2 + 5 * 2));
  const double nanoseconds =
      std::max(kernel["flops"].get<double>() / report["peak_gflops"].get<double>(),
               kernel["bytes"].get<double>() / report["bandwidth_gbs"].get<double>());
  EXPECT_NEAR(kernel["roofline"].get<double>() * kernel["ms"].get<double>() * 1e6, nanoseconds,
              1e-6 * nanoseconds);
}

TEST_F(VerifyTest, ATraceLaysTheKernelsEndToEnd) {
  const Finished run = Hone({"run", "cnn.relay", "--trace", "t.json", "--json"});
  ASSERT_THAT(run, Succeeds());
  const json profile = json::parse(run.out)["profile"];
  const json events = json::parse(Read("t.json"))["traceEvents"];
  ASSERT_EQ(events.size(), profile.size() + 1);
  double microseconds = 0;
  for (size_t i = 0; i < profile.size(); ++i) {
    EXPECT_EQ(events[i + 1]["args"], profile[i]);
    EXPECT_NEAR(events[i + 1]["ts"].get<double>(), microseconds, 1e-3);
    microseconds += profile[i]["ms"].get<double>() * 1e3;
  }
  ExpectRefusal({"run", "cnn.relay", "--trace", "new", "-o", "./new"}, {"the file of outputs"});
}

}  // namespace
}  // namespace hone
