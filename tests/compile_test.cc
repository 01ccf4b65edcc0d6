// `hone compile` and `hone run`, and the libraries that they make.
#include <elf.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "host/loaded_model.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

using nlohmann::json;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using CompileTest = Sandbox;

Array Floats(Shape shape, const std::vector<double>& values) {
  return Array::FromFloats(DType::kFloat32, std::move(shape), values);
}

std::vector<std::string> NeededLibraries(const std::string& elf) {
  const auto read = [&]<typename T>(T value, size_t offset) {
    elf.copy(reinterpret_cast<char*>(&value), sizeof(T), offset);
    return value;
  };
  const Elf64_Ehdr header = read(Elf64_Ehdr{}, 0);
  const auto section = [&](size_t index) {
    return read(Elf64_Shdr{}, header.e_shoff + index * header.e_shentsize);
  };
  std::vector<std::string> needed;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr dynamic = section(index);
    if (dynamic.sh_type != SHT_DYNAMIC) continue;
    for (size_t offset = 0; offset < dynamic.sh_size; offset += sizeof(Elf64_Dyn)) {
      const Elf64_Dyn entry = read(Elf64_Dyn{}, dynamic.sh_offset + offset);
      if (entry.d_tag != DT_NEEDED) continue;
      needed.emplace_back(&elf.at(section(dynamic.sh_link).sh_offset + entry.d_un.d_val));
    }
  }
  return needed;
}

TEST_F(CompileTest, TextBecomesALibraryThatMatchesTheInterpreter) {
  for (const std::string model : {"cnn.relay", "attention.relay"}) {
    const std::vector<frontend::NamedArray> parameters = RandomParameters(model, 1);
    ASSERT_FALSE(parameters.empty());
    WriteArrays("in.npz", {parameters.front()});
    WriteArrays("weights.npz", {parameters.begin() + 1, parameters.end()});
    ASSERT_THAT(Hone({"compile", model, "--params", "weights.npz", "-o", "m.so"}), Succeeds());
    for (const char* threads : {"1", "3"}) {
      ASSERT_THAT(Hone({"run", "m.so", "-i", "in.npz", "-o", "out.npz", "--threads", threads}),
                  Succeeds());
      ExpectInterpretersResult(model, parameters, "out.npz");
    }
  }
}

TEST_F(CompileTest, WeightsMayBeInputs) {
  const std::vector<frontend::NamedArray> parameters = RandomParameters("cnn.relay", 2);
  WriteArrays("in.npz", {parameters.rbegin(), parameters.rend()});
  ASSERT_THAT(Hone({"run", "cnn.relay", "-i", "in.npz", "-o", "out.npz"}), Succeeds());
  ExpectInterpretersResult("cnn.relay", parameters, "out.npz");
}

TEST_F(CompileTest, LargeConstantsAreFolded) {
  Write("fold.relay", R"(
      def @main(%w: Tensor[(301, 257), float32], %x: Tensor[(3, 301), float32]) {
        nn.dense(%x, transpose(exp(%w)), units=257)
      })");
  const std::vector<frontend::NamedArray> parameters = RandomParameters("fold.relay", 3);
  WriteArrays("weights.npz", {parameters.at(0)});
  WriteArrays("in.npz", {parameters.at(1)});
  const Finished run = Hone({"run", "fold.relay", "--params", "weights.npz", "-i", "in.npz", "-o",
                             "out.npz", "--profile"});
  ASSERT_THAT(run, Succeeds());
  EXPECT_THAT(run.out, HasSubstr("in 1 call\n"));
  ExpectInterpretersResult("fold.relay", parameters, "out.npz");
}

TEST_F(CompileTest, RunFixesOpenDimensionsFromItsInputs) {
  WriteArrays("in.npz", {{"x", Floats({2, 3}, {1, 0, 2, -1, 0, 0})}});
  const Finished run = Hone({"run", "affine.onnx", "-i", "in.npz", "-o", "out.npz"});
  ASSERT_THAT(run, Succeeds());
  EXPECT_EQ(run.out, "y: Tensor[(2, 2), float32] = [11.5, 13, 0, 0]\n");
  ASSERT_OK_AND_ASSIGN(const std::vector<frontend::NamedArray> outputs,
                       frontend::ReadNpz("out.npz"));
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_EQ(outputs[0].name, "y");
  EXPECT_EQ(outputs[0].array, Floats({2, 2}, {11.5, 13, 0, 0}));
}

TEST_F(CompileTest, TheSameModelGivesTheSameBytesAndNoDatabase) {
  const Finished first = Hone({"compile", "cnn.relay", "--random-params", "-o", "a.so", "--json"});
  ASSERT_THAT(first, Succeeds());
  ASSERT_THAT(Hone({"compile", "./cnn.relay", "--random-params", "-o", "other.so"}), Succeeds());
  EXPECT_TRUE(Read("a.so") == Read("other.so"));

  const json report = json::parse(first.out);
  EXPECT_EQ(report["from_records"], 0);
  EXPECT_GT(report["from_estimate"], 0);
  EXPECT_EQ(report["library_bytes"], Read("a.so").size());
  EXPECT_FALSE(std::filesystem::exists(".cache"));
}

TEST_F(CompileTest, ALibraryNeedsOnlyTheCLibrary) {
  ASSERT_THAT(Hone({"compile", "attention.relay", "-o", "m.so"}), Succeeds());
  EXPECT_THAT(NeededLibraries(Read("m.so")), ElementsAre("libc.so.6"));
}

TEST_F(CompileTest, TwoModelsShareAProcess) {
  Write("other.relay", absl::StrReplaceAll(Read("row_sums.relay"), {{"nn.relu", "negative"}}));
  ASSERT_THAT(Hone({"compile", "row_sums.relay", "-o", "a.so"}), Succeeds());
  ASSERT_THAT(Hone({"compile", "other.relay", "-o", "b.so"}), Succeeds());
  ASSERT_OK_AND_ASSIGN(host::LoadedModel a, host::LoadedModel::Load("a.so"));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel b, host::LoadedModel::Load("b.so"));
  const Array x = Floats({2, 3}, {1, -2, 3, 4, 5, -6});
  for (host::LoadedModel* model : {&a, &b}) {
    ASSERT_OK(model->SetInput(model->description().inputs.at(0), x.data()));
    ASSERT_OK(model->Run());
  }
  EXPECT_EQ(Array(DType::kFloat32, {2}, a.Output(0).data(), nullptr), Floats({2}, {4, 9}));
  EXPECT_EQ(Array(DType::kFloat32, {2}, b.Output(0).data(), nullptr), Floats({2}, {-2, -3}));
}

TEST_F(CompileTest, Avx512CodeRunsOnlyWhereItCan) {
  const std::vector<frontend::NamedArray> parameters = RandomParameters("attention.relay", 4);
  WriteArrays("in.npz", {parameters.at(0)});
  WriteArrays("weights.npz", {parameters.begin() + 1, parameters.end()});
  const Finished compile = Hone({"compile", "attention.relay", "--params", "weights.npz",
                                 "--target", "x86-64-v4", "--emit", "asm", "-o", "m.so"});
  ASSERT_THAT(compile, Succeeds());
  EXPECT_THAT(compile.out, ContainsRegex("vfmadd[0-9]+ps[^\n]*zmm"));

  const std::vector<std::string> run = {"run", "m.so", "-i", "in.npz", "-o", "out.npz"};
  if (__builtin_cpu_supports("avx512vl")) {
    ASSERT_THAT(Hone(run), Succeeds());
    ExpectInterpretersResult("attention.relay", parameters, "out.npz");
  } else {
    ExpectRefusal(run, {"m.so", "avx512"});
    ExpectRefusal({"tune", "attention.relay", "--target", "x86-64-v4"}, {"avx512"});
  }
}

TEST_F(CompileTest, RoundingNeedsNoRoundingInstruction) {
  Write("round.relay", R"(
      def @main(%x: Tensor[(11), float32]) {
        (floor(%x), ceil(%x), round_even(%x), floor(cast(%x, dtype="float64") * 3f64))
      })");
  const std::vector<frontend::NamedArray> inputs = {
      {"x", Floats({11}, {-3, -2.5, -1.75, -0.25, 0, 0.25, 0.5, 1.5, 2.75, 7, 101.5})}};
  WriteArrays("in.npz", inputs);
  ASSERT_THAT(Hone({"run", "round.relay", "--target", "x86-64", "-i", "in.npz", "-o", "out.npz"}),
              Succeeds());
  ExpectInterpretersResult("round.relay", inputs, "out.npz");
}

TEST_F(CompileTest, LongSumsDoNotDrift) {
  Write("sums.relay", R"(
      def @main(%x: Tensor[(1, 256, 256, 8), float32]) {
        (sum(%x, axis=[1, 2]), nn.global_avg_pool2d(%x, layout="NHWC"))
      })");
  const Shape shape = {1, 256, 256, 8};
  const std::vector<frontend::NamedArray> inputs = {
      {"x", Floats(shape, std::vector<double>(ElementCount(shape), 0.1))}};
  WriteArrays("in.npz", inputs);
  ASSERT_THAT(Hone({"run", "sums.relay", "-i", "in.npz", "-o", "out.npz"}), Succeeds());
  ExpectInterpretersResult("sums.relay", inputs, "out.npz");
}

TEST_F(CompileTest, EmitPrintsEachStage) {
  const auto emit = [&](const char* form) {
    const Finished finished = Hone({"compile", "row_sums.relay", "--emit", form});
    EXPECT_THAT(finished, Succeeds());
    return finished.out;
  };
  EXPECT_THAT(emit("graph"), HasSubstr("def @main(%x"));
  EXPECT_THAT(emit("loops"), HasSubstr("# kernel0 ["));
  EXPECT_THAT(emit("llvm"), ContainsRegex("define [^\n]*kernel0"));
  EXPECT_THAT(emit("asm"), HasSubstr("ret"));
  ExpectRefusal({"compile", "row_sums.relay", "--emit", "source"}, {"--emit llvm"});
}

TEST_F(CompileTest, AnEmittedGraphIsAModel) {
  const std::vector<frontend::NamedArray> parameters = RandomParameters("cnn.relay", 5);
  WriteArrays("in.npz", {parameters.at(0)});
  WriteArrays("weights.npz", {parameters.begin() + 1, parameters.end()});
  Write("emitted",
        Hone({"compile", "cnn.relay", "--params", "weights.npz", "--emit", "graph"}).out);
  ASSERT_THAT(Hone({"run", "emitted", "-i", "in.npz", "-o", "out.npz"}), Succeeds());
  ExpectInterpretersResult("cnn.relay", parameters, "out.npz");
}

TEST_F(CompileTest, AProfileNamesTheModelsNodes) {
  const Finished run = Hone(
      {"run", "affine.onnx", "--input-shapes", "x:[5,3]", "--repeat", "3", "--profile", "--json"});
  ASSERT_THAT(run, Succeeds());
  const json report = json::parse(run.out);
  EXPECT_EQ(report["repeat"], 3);
  EXPECT_TRUE(report["median_ms"].is_number());
  EXPECT_EQ(report["outputs"][0]["shape"], json({5, 2}));
  ASSERT_EQ(report["profile"].size(), 1);
  EXPECT_THAT(report["profile"][0]["nodes"].get<std::vector<std::string>>(),
              ::testing::UnorderedElementsAre("product", "shift", "rectify"));
}

TEST_F(CompileTest, JsonIsValidForAnyName) {
  const std::string name = "a \"b\"\\\n\xff.onnx";
  Write(name, absl::StrReplaceAll(Read("affine.onnx"), {{"rectify", "\"\\\t\xc3(\xff'"}}));
  const Finished run = Hone({"run", name, "--input-shapes", "x:[1,3]", "--profile", "--json"});
  ASSERT_THAT(run, Succeeds());
  EXPECT_EQ(json::parse(run.out)["model"], "a \"b\"\\\n\uFFFD.onnx");
}

TEST_F(CompileTest, BuiltInNetworksRun) {
  const Finished run = Hone({"run", "zoo:tiny-cnn"});
  ASSERT_THAT(run, Succeeds());
  EXPECT_THAT(run.out, HasSubstr("logits: Tensor["));
  EXPECT_THAT(run.err, HasSubstr("0 from records"));
}

}  // namespace
}  // namespace hone
