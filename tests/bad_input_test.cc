// Each mistake gets one message and the right status, and harms no file.
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

using ::testing::HasSubstr;

class BadInputTest : public Sandbox {
 protected:
  void ExpectEveryCommandRefuses(const std::string& model, std::vector<std::string> words) {
    words.push_back(model);
    Write("old", "an earlier output");
    for (const char* command : {"tune", "compile", "run"}) {
      ExpectRefusal({command, model, "-o", "old", "--input-shapes", "x:[2,3]"}, words);
    }
  }
};

TEST_F(BadInputTest, MissingModel) {
  ExpectEveryCommandRefuses("absent.onnx", {"No such file"});
  ExpectRefusal({"run", "zoo:absent"}, {"absent", "resnet18"});
}

TEST_F(BadInputTest, EmptyModel) {
  Write("nothing.onnx", "");
  ExpectEveryCommandRefuses("nothing.onnx", {"empty"});
}

TEST_F(BadInputTest, TruncatedModel) {
  for (const std::string name : {"affine.onnx", "row_sums.relay"}) {
    const std::string bytes = Read(name);
    Write(name, bytes.substr(0, bytes.size() * 3 / 4));
    ExpectEveryCommandRefuses(name, {});
  }
}

TEST_F(BadInputTest, GitLfsPointer) {
  Write("model.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:" +
                          std::string(64, 'a') + "\nsize 12345\n");
  ExpectEveryCommandRefuses("model.onnx", {"Git LFS"});
}

TEST_F(BadInputTest, UnsupportedOperators) {
  Write("odd.onnx", absl::StrReplaceAll(Read("affine.onnx"), {{"Relu", "Zulu"}, {"Add", "Odd"}}));
  ExpectEveryCommandRefuses("odd.onnx", {"Zulu", "rectify", "Odd", "shift"});
  Write("odd.relay", absl::StrReplaceAll(Read("row_sums.relay"), {{"nn.relu", "nn.zulu"}}));
  ExpectEveryCommandRefuses("odd.relay", {"nn.zulu"});
}

TEST_F(BadInputTest, OpenDimension) {
  ExpectRefusal({"run", "affine.onnx"}, {"'x'", "--input-shapes"});
  ExpectRefusal({"compile", "affine.onnx", "-o", "m.so", "--typical-shapes", "x:[1,4]"},
                {"--typical-shapes", "fixed at 3"});
  ExpectRefusal({"compile", "affine.onnx", "-o", "m.so", "--input-shapes", "z:[1,3]"}, {"'z'"});
}

TEST_F(BadInputTest, InputOfTheWrongNameShapeOrType) {
  ASSERT_THAT(Hone({"compile", "row_sums.relay", "-o", "m.so"}), Succeeds());
  WriteArrays("name.npz", {{"z", Array(DType::kFloat32, {2, 3})}});
  WriteArrays("shape.npz", {{"x", Array(DType::kFloat32, {2, 77})}});
  WriteArrays("type.npz", {{"x", Array(DType::kFloat64, {2, 3})}});
  Write("cut.npz", Read("type.npz").substr(0, 100));
  for (const char* model : {"row_sums.relay", "m.so"}) {
    ExpectRefusal({"run", model, "-i", "name.npz", "-o", "out.npz"}, {"'z'"});
    ExpectRefusal({"run", model, "-i", "shape.npz", "-o", "out.npz"}, {"'x'", "77"});
    ExpectRefusal({"run", model, "-i", "type.npz", "-o", "out.npz"},
                  {"'x'", "float64", ".astype(\"float32\")"});
    ExpectRefusal({"run", model, "-i", "cut.npz", "-o", "out.npz"}, {"cut.npz"});
    ExpectRefusal({"run", model, "-i", "absent.npz", "-o", "out.npz"}, {"absent.npz"});
  }
}

TEST_F(BadInputTest, ParametersThatDoNotFit) {
  WriteArrays("shape.npz", {{"head", Array(DType::kFloat32, {7, 21})}});
  WriteArrays("name.npz", {{"tail", Array(DType::kFloat32, {7, 20})}});
  ExpectRefusal({"run", "cnn.relay", "--params", "shape.npz"}, {"shape.npz", "'head'", "(7, 20)"});
  ExpectRefusal({"run", "cnn.relay", "--params", "name.npz"}, {"name.npz", "head"});
}

TEST_F(BadInputTest, InputsLargerThanMemory) {
  ExpectRefusal({"run", "affine.onnx", "--input-shapes", "x:[10000000000000,3]"}, {"MiB"});
}

TEST_F(BadInputTest, DamagedLibrary) {
  ASSERT_THAT(Hone({"compile", "attention.relay", "--random-params", "-o", "m.so"}), Succeeds());
  const std::string bytes = Read("m.so");
  for (const size_t size : {size_t{10}, size_t{5000}, bytes.size() / 2}) {
    Write("cut.so", bytes.substr(0, size));
    ExpectRefusal({"run", "cut.so"}, {"cut.so"});
    ExpectRefusal({"inspect", "cut.so"}, {"cut.so"});
  }
  Write("odd.so", absl::StrReplaceAll(bytes, {{"\"target\":", "\"target\";"}}));
  ExpectRefusal({"inspect", "odd.so"}, {"odd.so", "damaged"});
  ExpectRefusal({"compile", "m.so", "-o", "again.so"}, {"m.so", "library"});
}

TEST_F(BadInputTest, UnwritableOutput) {
  std::filesystem::create_directory("folder");
  for (const char* command : {"tune", "compile", "run"}) {
    for (const std::string output : {"absent/out", "folder", "cnn.relay/out"}) {
      ExpectRefusal({command, "row_sums.relay", "-o", output}, {"cannot write " + output});
    }
  }
}

TEST_F(BadInputTest, OutputThatIsAlsoRead) {
  std::filesystem::create_symlink("row_sums.relay", "link");
  WriteArrays("in.npz", {{"x", Array(DType::kFloat32, {2, 3})}});
  ExpectRefusal({"compile", "row_sums.relay", "-o", "./row_sums.relay"}, {"the model"});
  ExpectRefusal({"compile", "row_sums.relay", "-o", "link"}, {"the model"});
  ExpectRefusal({"compile", "row_sums.relay", "--params", "in.npz", "-o", "in.npz"},
                {"parameters"});
  ExpectRefusal({"run", "row_sums.relay", "-i", "in.npz", "-o", "in.npz"}, {"inputs"});
  ExpectRefusal({"tune", "row_sums.relay", "--db", "new.db", "-o", "./new.db"}, {"the database"});
  ExpectRefusal({"tune", "row_sums.relay", "-o", kDefaultDatabase}, {"the database"});
}

TEST_F(BadInputTest, DatabaseThatIsNotHones) {
  Write("notes.txt", std::string(5000, 'n'));
  for (const char* command : {"tune", "compile", "run"}) {
    ExpectRefusal({command, "row_sums.relay", "--db", "notes.txt", "-o", "out"}, {"notes.txt"});
  }
  ExpectRefusal({"compile", "row_sums.relay", "--db", "absent.db", "-o", "out"}, {"absent.db"});
  ExpectRefusal({"tune", "row_sums.relay", "--db", "absent/a.db"}, {"absent/a.db"});
}

TEST_F(BadInputTest, UnknownTarget) {
  ExpectRefusal({"compile", "row_sums.relay", "--target", "abacus", "-o", "out"}, {"abacus"});
}

TEST_F(BadInputTest, WrongUsageHasStatusTwo) {
  const auto expect = [&](const std::vector<std::string>& arguments, const std::string& word) {
    ExpectRefusal(arguments, {word, "--help"}, 2);
  };
  expect({}, "command");
  expect({"polish", "cnn.relay"}, "polish");
  expect({"compile"}, "MODEL");
  expect({"compile", "cnn.relay"}, "-o");
  expect({"compile", "cnn.relay", "-o", ""}, "empty");
  expect({"compile", "cnn.relay", "extra", "-o", "out"}, "extra");
  expect({"compile", "cnn.relay", "--emit", "poem"}, "poem");
  expect({"compile", "cnn.relay", "--emit", "asm", "--json"}, "--json");
  expect({"run", "cnn.relay", "--fast"}, "--fast");
  expect({"run", "cnn.relay", "--repeat", "0"}, "--repeat");
  expect({"run", "cnn.relay", "--threads", "-1"}, "--threads");
  expect({"run", "cnn.relay", "--input-shapes", "x:[1,"}, "--input-shapes");
  expect({"tune", "cnn.relay", "--time", "soon"}, "soon");
  expect({"tune", "cnn.relay", "--trials", "1.5"}, "1.5");
  ASSERT_THAT(Hone({"compile", "row_sums.relay", "-o", "m.so"}), Succeeds());
  expect({"run", "m.so", "--target", "x86-64-v3"}, "already compiled");
}

TEST_F(BadInputTest, HelpAndVersionAreResults) {
  const Finished help = Hone({"tune", "--help"});
  EXPECT_THAT(help, Succeeds());
  EXPECT_THAT(help.out, HasSubstr("--time"));
  EXPECT_THAT(Hone({"--help"}).out, HasSubstr("zoo:resnet18"));
  EXPECT_THAT(Hone({"--version"}).out, ::testing::MatchesRegex("hone [0-9.]+\n"));
}

}  // namespace
}  // namespace hone
