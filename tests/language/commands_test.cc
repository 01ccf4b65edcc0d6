// What the command line does for Relay's programs and TVM's files.
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Array Floats(Shape shape, const std::vector<double>& values) {
  return Array::FromFloats(DType::kFloat32, std::move(shape), values);
}

class RelayCommandsTest : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    Write("scale.relay", "def @main(%x: Tensor[(2), float32], %w: Tensor[(2), float32]) {%x * %w}");
    Write("loop.relay", R"(def @main(%x: Tensor[(2), float32]) {
      if (sum(abs(%x)) > 20f) { %x } else { @main(%x * 2f) } })");
    WriteArrays("x.npz", {{"x", Floats({2}, {1, 2})}});
  }

  std::vector<frontend::NamedArray> Outputs(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"run", "-i", "x.npz", "-o", "out.npz"});
    EXPECT_THAT(Hone(arguments), Succeeds());
    return frontend::ReadNpz("out.npz").value();
  }
};

TEST_F(RelayCommandsTest, ARecursiveProgramTunesCompilesAndVerifies) {
  Write("square.relay", R"(def @main(%x: Tensor[(40, 40), float32]) {
      if (max(%x) > 20f) { %x } else { @main(nn.dense(%x, %x)) } })");
  EXPECT_GT(Report({"tune", "square.relay", "--trials", "6"})["trials"], 0);
  EXPECT_GT(Report({"compile", "square.relay", "-o", "m.so"})["from_records"], 0);
  EXPECT_EQ(Report({"verify", "square.relay"})["matches"], true);
  ASSERT_THAT(Hone({"compile", "loop.relay", "-o", "m.so"}), Succeeds());
  EXPECT_TRUE(Outputs({"m.so"}).at(0).array == Floats({2}, {8, 16}));
  EXPECT_FALSE(Report({"run", "m.so", "-i", "x.npz", "--profile"})["profile"].empty());
  ExpectRefusal({"compile", "loop.relay", "--target", "c", "-o", "m.c"}, {"only static graphs"});
}

TEST_F(RelayCommandsTest, ANamedSizeOfALibraryHoldsForAllItsInputs) {
  Write("named.relay", R"(def @main(%x: Tensor[(?), float32], %y: Tensor[(?), float32],
                                    size_names=[["n"], ["n"]]) { %x + %y })");
  EXPECT_THAT(Hone({"compile", "named.relay", "-o", "m.so"}).out, HasSubstr("follows the sizes"));
  EXPECT_THAT(Hone({"run", "m.so", "--input-shapes", "x:[7]"}).out, HasSubstr("Tensor[(7)"));
}

TEST_F(RelayCommandsTest, OneLibraryIsTunedForAllSizesAndRunsAtEach) {
  Write("open.relay", "def @main(%x: Tensor[(?, ?), float32]) { nn.dense(%x, %x) }");
  const auto tuned = Report({"tune", "open.relay", "--trials", "6"});
  EXPECT_GT(tuned["trials"], 0);
  EXPECT_TRUE(tuned.contains("after_ms"));
  EXPECT_GT(Report({"compile", "open.relay", "-o", "m.so"})["from_records"], 0);
  WriteArrays("x.npz", {{"x", Floats({2, 1}, {1, 2})}});
  EXPECT_TRUE(Outputs({"m.so"}).at(0).array == Floats({2, 2}, {1, 2, 2, 4}));
  EXPECT_THAT(Hone({"run", "m.so", "--input-shapes", "x:[70,3]", "--profile"}), Succeeds());
  ExpectRefusal({"run", "m.so"}, {"'x'", "--input-shapes"});
  ExpectRefusal({"run", "m.so", "--input-shapes", "y:[70,3]"}, {"'y'", "not an input"});
  ExpectRefusal({"run", "m.so", "--input-shapes", "x:[70]"}, {"rank is 2"});
  ExpectRefusal({"compile", "open.relay", "--target", "c", "-o", "m.c"}, {"only static graphs"});
}

TEST_F(RelayCommandsTest, OptAppliesPassesInOrder) {
  ASSERT_THAT(Hone({"opt", "loop.relay", "--passes", "gradient,partial-eval,dce", "-o", "g.relay"}),
              Succeeds());
  const std::vector<frontend::NamedArray> outputs = Outputs({"g.relay"});
  EXPECT_EQ(outputs.at(1).name, "grad_x");
  EXPECT_TRUE(outputs.at(1).array == Floats({2}, {8, 8}));
  EXPECT_THAT(Hone({"opt", "cnn.relay", "--passes", "anf"}).out, HasSubstr("let %v0 = nn.conv2d"));
  ExpectRefusal({"opt", "loop.relay", "--passes", "dce,fold"}, {"'fold' is not anf"}, 2);
}

// Both hold w = [3, -4]. They were packed with Python's struct.
TEST_F(RelayCommandsTest, ReadsEachFormatOfWeights) {
  for (const char* base64 :
       {"t5wEBU+N5fcAAAAAAAAAAAEAAAAAAAAAAQAAAAAAAAB3AQAAAAAAAAA/"
        "obSW8EBe3QAAAAAAAAAAAQAAAAAAAAABAAAAAiABAAIAAAAAAAAACAAAAAAAAAAAAEBAAACAwA==",
        "OAAAAAAAAAB7InciOnsiZHR5cGUiOiJGMzIiLCJzaGFwZSI6WzJdLCJkYXRhX29mZnNldHMiOlswLDhdfX0gIAAAQE"
        "AAAIDA"}) {
    std::string bytes;
    ASSERT_TRUE(absl::Base64Unescape(base64, &bytes));
    Write("weights", bytes);
    ASSERT_THAT(Hone({"opt", "scale.relay", "--params", "weights", "-o", "whole.relay"}),
                Succeeds());
    EXPECT_TRUE(Outputs({"whole.relay"}).at(0).array == Floats({2}, {3, -8}));
    for (const size_t length : {size_t{20}, bytes.size() - 1}) {
      Write("weights", bytes.substr(0, length));
      ExpectRefusal({"opt", "scale.relay", "--params", "weights"}, {"weights: "});
    }
  }
}

TEST_F(RelayCommandsTest, ParametersBecomeRandomOnlyOnRequest) {
  std::vector<std::string> opt = {"opt", "scale.relay", "--input-shapes", "x:[2]"};
  EXPECT_THAT(Hone(opt).out, HasSubstr("multiply(%x, %w)"));
  opt.emplace_back("--random-params");
  const Finished random = Hone(opt);
  EXPECT_THAT(random.out, HasSubstr("multiply(%x, meta[relay.Constant][0])"));
  EXPECT_EQ(Hone(opt).out, random.out);
}

TEST_F(RelayCommandsTest, MissingMetadataIsInventedOnlyOnRequest) {
  Write("m.relay", R"(def @main(%x: Tensor[(1, 2), float32]) {
      nn.bias_add(nn.dense(%x, meta[relay.Constant][0], units=5), meta[relay.Constant][1]) })");
  ExpectRefusal({"run", "m.relay"}, {"m.relay:2:", "show_meta_data=True", "--random-params"});
  EXPECT_EQ(Report({"run", "m.relay", "--random-params"})["outputs"][0]["shape"],
            nlohmann::json({1, 5}));
}

TEST_F(RelayCommandsTest, ListsAndTuplesCrossTheInterfaceAsTensors) {
  Write("m.relay", "def @main(%x: List[float32]) { @rev(%x) }");
  EXPECT_TRUE(Outputs({"m.relay"}).at(0).array == Floats({2}, {2, 1}));
  ExpectRefusal({"compile", "m.relay", "-o", "m.so"}, {"is a list", "--input-shapes"});
  Write("m.relay", "def @main(%t: (float32, float32)) { %t.0 - %t.1 }");
  WriteArrays("x.npz", {{"t.0", Floats({}, {5})}, {"t.1", Floats({}, {3})}});
  EXPECT_TRUE(Outputs({"m.relay"}).at(0).array == Floats({}, {2}));
}

TEST_F(RelayCommandsTest, ExplainsThatTvmsLogsCannotApply) {
  Write("log.json", R"({"input": ["llvm", "conv2d_NCHWc.x86", [], {}], "config": {}})");
  ExpectRefusal({"compile", "scale.relay", "--tuning-records", "log.json", "-o", "m.so"},
                {"log.json", "tuning log of TVM's"});
  ExpectRefusal({"tune", "scale.relay", "--db", "log.json"}, {"tuning log of TVM's"});
}

TEST_F(RelayCommandsTest, NamesStayOutOfTheCode) {
  Write("m.relay", R"(def @main(%"a */ b;": float32, %"int": float32) { %"a */ b;" + %"int" })");
  const Finished source = Hone({"compile", "m.relay", "--target", "c", "--emit", "source"});
  EXPECT_THAT(source.out, HasSubstr("void* int_;"));
  EXPECT_THAT(source.out, Not(HasSubstr("*/ b;")));
  ExpectRefusal({"compile", "m.relay", "-f", "mlf"}, {"need --target c"}, 2);
  ExpectRefusal({"compile", "m.relay", "--target", "c", "-f", "mlf", "--executor=graph"},
                {"--executor=aot"}, 2);
}

}  // namespace
}  // namespace hone
