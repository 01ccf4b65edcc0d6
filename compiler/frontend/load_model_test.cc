
#include "compiler/frontend/load_model.h"

#include <cstddef>
#include <filesystem>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/onnx/external_data.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/onnx/testing.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/graph.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/files.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::frontend::onnx_text {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
using ::absl_testing::StatusIs;
using ::testing::_;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr DType kFloat = DType::kFloat32;

Array Floats(const std::vector<double>& values) {
  return Array::FromFloats(kFloat, {std::ssize(values)}, values);
}

Array Integers(const Ints& values) {
  return Array::FromInts(DType::kInt64, {std::ssize(values)}, values);
}

auto Fails(const std::string& message) { return StatusIs(_, HasSubstr(message)); }

class LoadModelTest : public ::testing::Test {
 protected:
  LoadModelTest() { fs::remove_all(folder_); }

  std::string Write(const std::string& name, std::string_view bytes) {
    const fs::path path = folder_ / name;
    fs::create_directories(path.parent_path());
    EXPECT_OK(WriteFile(path, bytes));
    return path;
  }

  absl::StatusOr<Module> Load(std::string_view bytes, const LoadOptions& options = {}) {
    return LoadModel(Write("model/file", bytes), options);
  }

  // A model whose output is two floats from an external file.
  static std::string External(const std::string& location, const std::string& offset = "0") {
    return OnnxBytes(
        "initializer { name: 'w' data_type: 1 dims: 2 data_location: EXTERNAL "
        "external_data { key: 'location' value: '" +
        location +
        "' } "
        "external_data { key: 'offset' value: '" +
        offset + "' } } " + Outputs("w"));
  }

  const fs::path folder_ = fs::path(::testing::TempDir()) / "load_model_test";
  const std::string one_and_two_ = "\0\0\x80\x3f\0\0\0\x40"s;
};

TEST_F(LoadModelTest, KeepsNamesAndOrder) {
  ASSERT_OK_AND_ASSIGN(const Module module,
                       Load(OnnxBytes(Input("b/x:0", kFloat, "2") + Input("w", kFloat, "2") +
                                      Input("é 1", kFloat, "") + Initializer("w", Floats({1, 2})) +
                                      Node("Add", "b/x:0,w", "sum", "name: '/first/Add'") +
                                      Outputs("w,sum,b/x:0"))));
  const Function& main = module.main();
  ASSERT_EQ(main.parameters().size(), 2);
  EXPECT_EQ(main[0].As<ParameterNode>()->name, "b/x:0");
  EXPECT_EQ(main[1].As<ParameterNode>()->name, "é 1");
  EXPECT_THAT(OutputNames(main), ElementsAre("w", "sum", "b/x:0"));
  EXPECT_THAT(main[main[main.result].operands[1]].sources, ElementsAre("/first/Add"));
  ASSERT_OK_AND_ASSIGN(
      const std::vector<Array> outputs,
      interpreter::Interpret(module, std::vector{Floats({10, 20}), Array(kFloat, {})}));
  EXPECT_THAT(outputs, ElementsAre(Floats({1, 2}), Floats({11, 22}), Floats({10, 20})));
}

TEST_F(LoadModelTest, FoldsShapeArithmeticInAnyOrderOfNodes) {
  const std::string graph = Input("x", kFloat, "batch,4,3") + Node("Reshape", "x,target", "y") +
                            Node("Sin", "x", "unused") +
                            Node("Concat", "doubled,rest", "target", Attr("axis", "i", "0")) +
                            Node("Add", "batch,batch", "doubled") +
                            Node("Shape", "x", "batch", Attr("end", "i", "1")) +
                            Initializer("rest", Integers({-1})) + Outputs("y");
  ASSERT_OK_AND_ASSIGN(const Module module,
                       Load(OnnxBytes(graph), {.input_shapes = {{"x", {5, 4, 3}}}}));
  EXPECT_EQ(module.main().result_type().shape(), Shape({10, 6}));
  EXPECT_EQ(module.main().size(), 2);
  ASSERT_OK_AND_ASSIGN(const Module open, Load(OnnxBytes(graph)));
  EXPECT_EQ(open.main().result_type().shape()[0], kOpenSize);
}

TEST_F(LoadModelTest, FoldsALongChain) {
  std::string graph = Input("x", kFloat, "2") + Node("Shape", "x", "s0");
  for (int i = 0; i < 2000; ++i)
    graph += Node("Neg", absl::StrCat("s", i), absl::StrCat("s", i + 1));
  EXPECT_OK(Load(OnnxBytes(graph + Node("Reshape", "x,s2000", "y") + Outputs("y"))));
}

TEST_F(LoadModelTest, ListsEverythingUnsupportedAtOnce) {
  const std::string graph =
      Input("x", kFloat, "2") + Input("target", DType::kInt64, "1") +
      Node("Zin", "x", "a", "name: 'first'") + Node("Zin", "a", "b") +
      Node("Gelu", "b", "c", "domain: 'com.example'") +
      Node("Resize", "c", "d", Attr("mode", "s", "'area'")) + Node("Unsqueeze", "x,target", "e") +
      "initializer { name: 'words' data_type: 8 string_data: 'a' } " + Outputs("d,e,words");
  EXPECT_THAT(Load(OnnxBytes(graph)), StatusIs(absl::StatusCode::kUnimplemented,
                                               AllOf(HasSubstr("Zin, at node 'first' and 1 more"),
                                                     HasSubstr("com.example.Gelu, at node 'c'"),
                                                     HasSubstr("Resize (mode=area), at node 'd'"),
                                                     HasSubstr("Unsqueeze ('axes'"),
                                                     HasSubstr("STRING, at initializer 'words'"))));
}

TEST_F(LoadModelTest, RefusesBrokenGraphs) {
  const std::string x = Input("x", kFloat, "2");
  const std::string y = Outputs("y");
  EXPECT_THAT(Load(OnnxBytes(x)), Fails("no outputs"));
  EXPECT_THAT(Load(OnnxBytes(x + y)), Fails("nothing defines the output 'y'"));
  EXPECT_THAT(Load(OnnxBytes(Node("Abs", "z", "y") + y)), Fails("reads 'z'"));
  EXPECT_THAT(Load(OnnxBytes(Node("Abs", "z", "y") + Node("Abs", "y", "z") + y)), Fails("cycle"));
  EXPECT_THAT(Load(OnnxBytes(x + x + Outputs("x"))), Fails("'x' is defined twice"));
  EXPECT_THAT(Load(OnnxBytes(x + Outputs("x"), 999)), Fails("opset 999"));
  const auto tensor = [&](const std::string& fields) {
    return Load(OnnxBytes("initializer { name: 'y' data_type: 1 " + fields + " } " + y));
  };
  EXPECT_THAT(tensor("dims: 2 raw_data: 'abcd'"), Fails("has 4 bytes, but its shape needs 8"));
  EXPECT_THAT(tensor("dims: 1000000000000 float_data: 1"), Fails("has 1 elements"));
  EXPECT_THAT(tensor("dims: -1"), Fails("negative dimension"));
  EXPECT_THAT(tensor("dims: [4294967296, 4294967296]"), Fails("initializer 'y'"));
}

TEST_F(LoadModelTest, SaysWhatAWrongFileIs) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"", "empty"},
      {"\xef\xbb\xbf\r\n", "empty"},
      {"version lfs-spec-v1\r\noid sha256:4d7a\r\nsize 12345\r\n", "git lfs pull"},
      {"\n<!DOCTYPE html><html>default</html>", "HTML"},
      {"PK\3\4archive/data.pkl", "damaged"},
      {"\177ELF\2\1\1", "compiled library"},
      {"\x80\2}q", "pickle"},
      {"\x08\0\0\0\0\0\0\0{\"w\": 1}"s, "safetensors"},
      {"{\"architectures\": []}", "JSON"},
      {"ir_version: 8\ngraph {}", "onnx.save"},
      {"\xff\xfe#\0[\0"s, "UTF-8"},
      {"hello", "no Relay function"},
      {"\1\2\3", "no ONNX, PyTorch or TFLite model"},
  };
  for (const auto& [bytes, message] : files) {
    EXPECT_THAT(Load(bytes), AllOf(Fails("model/file: "), Fails(message)));
  }
  EXPECT_THAT(LoadModel(folder_ / "absent.onnx"), Fails("absent.onnx"));
  EXPECT_THAT(LoadModel(folder_), Fails("Is a directory"));
}

TEST_F(LoadModelTest, SurvivesTruncationAndDamage) {
  const std::string whole =
      OnnxBytes(Input("x", kFloat, "1,1,4") + Initializer("pads", Integers({0, 0, 1, 0, 0, 1})) +
                Node("Pad", "x,pads", "y") +
                Node("MaxPool", "y", "z", Attr("kernel_shape", "ints", "[2]")) + Outputs("z"));
  ASSERT_OK(Load(whole));
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(DecodeOnnx(whole.substr(0, size), ""), Fails("truncated")) << size;
  }
  Random random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = whole;
    damaged[random.Below(std::ssize(whole))] = static_cast<char>(random.Next());
    const absl::StatusOr<OnnxModel> model = DecodeOnnx(damaged, "");
    const absl::Status status = model.ok() ? ImportOnnx(*model, {}).status() : model.status();
    EXPECT_NE(status.code(), absl::StatusCode::kInternal) << status;
    refused += status.ok() ? 0 : 1;
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(LoadModelTest, ReadsExternalDataAtAnyOffset) {
  for (const int offset : {0, 3, 8}) {
    Write("model/sub/data", std::string(offset, 'x') + one_and_two_ + "tail");
    ASSERT_OK_AND_ASSIGN(const Module module, Load(External("./sub/data", absl::StrCat(offset))));
    EXPECT_THAT(interpreter::Interpret(module, {}),
                absl_testing::IsOkAndHolds(ElementsAre(Floats({1, 2}))));
  }
}

TEST_F(LoadModelTest, ChecksExternalData) {
  Write("model/data", one_and_two_);
  EXPECT_THAT(Load(External("data", "4")), Fails("truncated"));
  EXPECT_THAT(Load(External("data", "9223372036854775807")), Fails("truncated"));
  EXPECT_THAT(Load(External("data", "-4")), Fails("offset '-4'"));
  EXPECT_THAT(Load(External("absent")), Fails("model/absent' is missing"));
  EXPECT_THAT(Load(External(".")), Fails("not a file"));
  Write("model/pointer", "version lfs-spec-v1\noid sha256:4d7a\nsize 8\n");
  EXPECT_THAT(Load(External("pointer")), Fails("git lfs pull"));
}

TEST_F(LoadModelTest, KeepsExternalDataInsideTheFolder) {
  const std::string outside = Write("model-other/data", one_and_two_);
  fs::create_directories(folder_ / "model");
  fs::create_symlink(outside, folder_ / "model/link");
  for (const std::string& location :
       {outside, "../model-other/data"s, "a/../../model-other/data"s, "link"s}) {
    EXPECT_THAT(Load(External(location)), Fails("outside the model's folder")) << location;
  }
}

TEST_F(LoadModelTest, FollowsTheLinksOfAModelHubsCache) {
  Write("blobs/1a", External("model.data"));
  Write("blobs/2b", one_and_two_);
  fs::create_directories(folder_ / "snapshots/main");
  fs::create_symlink("../../blobs/1a", folder_ / "snapshots/main/model.onnx");
  fs::create_symlink("../../blobs/2b", folder_ / "snapshots/main/model.data");
  EXPECT_OK(LoadModel(folder_ / "snapshots/main/model.onnx"));
}

TEST_F(LoadModelTest, ReadsRelayText) {
  const std::string text =
      "\xef\xbb\xbf#[version = \"0.0.5\"]\r\ndef @main(%x: Tensor[(?, 3), float32]) { nn.relu(%x) "
      "}\r\n";
  ASSERT_OK_AND_ASSIGN(const Module module, Load(text, {.array_shapes = {{"x", {2, 3}}}}));
  EXPECT_EQ(module.main().result_type().shape(), Shape({2, 3}));
  EXPECT_EQ(Load(text)->main().result_type().shape(), Shape({kOpenSize, 3}));
  EXPECT_THAT(Load(text, {.input_shapes = {{"x", {2, 4}}}}), Fails("model/file"));
  EXPECT_THAT(Load(text, {.input_shapes = {{"x", {2, 3}}, {"y", {1}}}}),
              Fails("'y', which is not an input"));
}

}  // namespace
}  // namespace hone::frontend::onnx_text
