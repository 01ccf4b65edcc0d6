// Libraries for several targets, bundles' flags, and the cache of libraries.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/sandbox.h"

namespace hone {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class DeployTest : public Sandbox {
 protected:
  // Of cnn.relay, whose other parameters become weights.
  std::vector<frontend::NamedArray> WriteInputsAndWeights() {
    const std::vector<frontend::NamedArray> parameters = RandomParameters("cnn.relay", 1);
    WriteArrays("in.npz", {parameters[0]});
    WriteArrays("weights.npz", {parameters.begin() + 1, parameters.end()});
    return parameters;
  }
};

TEST_F(DeployTest, ALibraryTakesTheBestTargetThatThisCpuCanRun) {
  const std::vector<frontend::NamedArray> parameters = WriteInputsAndWeights();
  const nlohmann::json report =
      Report({"compile", "cnn.relay", "--params", "weights.npz", "-o", "all.so", "--target",
              "x86-64-v3", "--target", "sapphirerapids", "--target", "x86-64"});
  EXPECT_EQ(report["target"], "sapphirerapids");
  EXPECT_EQ(report["other_targets"][0]["target"], "x86-64-v3");
  EXPECT_THAT(Hone({"inspect", "all.so"}).out, HasSubstr("Or else: x86-64, which needs sse sse2"));

  // Each target rounds in its own way, which shows whose code ran.
  const auto outputs_of = [&](const std::string& library) {
    const Finished run = Hone({"run", library, "-i", "in.npz", "-o", "out.npz"});
    if (run.status != 0) return std::string();
    ExpectInterpretersResult("cnn.relay", parameters, "out.npz");
    return Read("out.npz");
  };
  const std::string chosen = outputs_of("all.so");
  std::string best;
  for (const std::string target : {"sapphirerapids", "x86-64-v3", "x86-64"}) {
    Report({"compile", "cnn.relay", "--params", "weights.npz", "-o", "one.so", "--target", target});
    const std::string alone = outputs_of("one.so");
    if (best.empty()) best = alone;
    environment_ = {"HONE_TARGET=" + target};
    EXPECT_EQ(outputs_of("all.so"), alone) << target;
  }
  EXPECT_EQ(chosen, best);
  EXPECT_NE(chosen, outputs_of("one.so"));
}

TEST_F(DeployTest, RefusesTargetsThatCannotShareALibrary) {
  const auto with = [](const std::string& other) {
    return std::vector<std::string>{"compile",  "dense.relay", "-o",       "m.so",
                                    "--target", "haswell",     "--target", other};
  };
  ExpectRefusal(with("aarch64"), {"different architectures"});
  ExpectRefusal(with("x86-64-v3"), {"the same instructions"});
  ExpectRefusal(with("cuda:sm_80"), {"must all be CPUs"}, 2);
  ExpectRefusal({"tune", "dense.relay", "--target", "x86-64", "--target", "x86-64-v2"},
                {"only 'hone compile' takes several"}, 2);
}

TEST_F(DeployTest, ABundlesHeaderHasNamesThatCTakes) {
  Write("odd.relay", R"(#[version = "0.0.5"]
    def @main(%class: Tensor[(2, 3), int8], %a.b: Tensor[(2, 3), int8]) { %class + %a.b })");
  const nlohmann::json report = Report({"compile", "odd.relay", "-f", "bundle", "-o", "3-d.o"});
  EXPECT_EQ(report["header"], "3-d.h");
  const std::string header = Read("3-d.h");
  EXPECT_THAT(header, HasSubstr("const int8_t* class_; /* int8 [2, 3] */\n  const int8_t* a_b;"));
  EXPECT_THAT(header, HasSubstr("int _3_d_run("));
  for (const char* function : {"malloc", "mmap", "pthread_create"})
    EXPECT_THAT(Read("3-d.o"), Not(HasSubstr(function)));
  Report({"compile", "odd.relay", "-f", "bundle", "-o", "arm.o", "--target", "aarch64"});
}

TEST_F(DeployTest, RefusesWhatCannotBeABundle) {
  Write("open.relay", "#[version = \"0.0.5\"]\ndef @main(%x: Tensor[(?), float32]) { exp(%x) }");
  ExpectRefusal({"compile", "open.relay", "-f", "bundle", "-o", "m.o"}, {"--input-shapes"});
  ExpectRefusal({"compile", "dense.relay", "-f", "bundle"}, {"-o model.o"}, 2);
  ExpectRefusal({"compile", "dense.relay", "-f", "bundle", "-o", "m.o", "--target", "c"},
                {"for a CPU"}, 2);
  Write("m.h", Read("dense.relay"));
  ExpectRefusal({"compile", "m.h", "-f", "bundle", "-o", "m.o"}, {"it is the model"});
}

TEST_F(DeployTest, TheCacheServesOnlyWhatWouldBeCompiledAgain) {
  WriteInputsAndWeights();
  std::string library;
  const auto is_cached = [&](std::vector<std::string> arguments = {}) {
    arguments.insert(arguments.begin(),
                     {"compile", "--cache", "cnn.relay", "--params", "weights.npz"});
    const nlohmann::json report = Report(arguments);
    library = report["output"];
    return report["cached"].get<bool>();
  };
  EXPECT_FALSE(is_cached());
  EXPECT_TRUE(is_cached());
  Report({"compile", "cnn.relay", "--params", "weights.npz", "-o", "plain.so"});
  EXPECT_EQ(Read(library), Read("plain.so"));
  std::filesystem::resize_file(library, 100);
  EXPECT_FALSE(is_cached());
  EXPECT_FALSE(is_cached({"--threads", "37"}));
  EXPECT_FALSE(is_cached({"--target", "x86-64"}));

  WriteArrays("weights.npz", {RandomParameters("cnn.relay", 2)[1]});
  EXPECT_FALSE(is_cached());
  Report({"tune", "dense.relay", "--trials", "2"});
  EXPECT_FALSE(is_cached());
  EXPECT_TRUE(is_cached());
  ExpectRefusal({"compile", "--cache", "cnn.relay", "--params", "weights.npz", "--strict"},
                {"--strict: no record"});
  ExpectRefusal({"compile", "cnn.relay", "--cache", "-o", "m.so"}, {"excludes"}, 2);
}

}  // namespace
}  // namespace hone
