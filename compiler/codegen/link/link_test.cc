#include "compiler/codegen/link/link.h"

#include <unistd.h>

#include <array>
#include <cstring>
#include <thread>

#include "absl/strings/str_replace.h"
#include "compiler/codegen/link/model.h"
#include "compiler/codegen/link/testing.h"
#include "host/kernel_library.h"
#include "host/loaded_model.h"
#include "runtime/note.h"
#include "support/testing.h"

namespace hone::codegen {
namespace {

using ::absl_testing::IsOkAndHolds;
using ::testing::_;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

auto FailsWith(const std::string& text) { return absl_testing::StatusIs(_, HasSubstr(text)); }

absl::StatusOr<std::vector<float>> RunOnRamp(host::LoadedModel& model) {
  std::vector<float> values = Ramp(0);
  HONE_RETURN_IF_ERROR(model.SetInput(model.description().inputs[0], values.data()));
  HONE_RETURN_IF_ERROR(model.Run());
  std::memcpy(values.data(), model.Output(0).data(), kTestBytes);
  return values;
}

absl::StatusOr<std::string> ModelBytes(const ModelImage& image, const std::string& name = "a.so") {
  HONE_ASSIGN_OR_RETURN(const std::string path, WriteTestModel(image, name));
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  return std::string(file.bytes);
}

absl::StatusOr<host::LoadedModel> LoadBytes(std::string_view bytes) {
  const std::string path = testing::TempDir() + "bytes.so";
  HONE_RETURN_IF_ERROR(WriteFile(path, bytes));
  return host::LoadedModel::Load(path);
}

// With one symbol renamed to a name of the same length.
std::string Renamed(const std::string& from, const std::string& to) {
  return absl::StrReplaceAll(TestObject(), {{from + '\0', to + '\0'}});
}

TEST(LinkKernelsTest, KernelsRunAndMayCallLibcAndBuiltins) {
  ASSERT_OK_AND_ASSIGN(const std::string bytes, LinkKernels({{TestObject()}}));
  ASSERT_OK_AND_ASSIGN(const host::KernelLibrary library, host::KernelLibrary::Load(bytes));
  ASSERT_OK_AND_ASSIGN(host::ThreadPool pool, host::ThreadPool::Create(2));
  std::vector<float> a = Ramp(0);
  std::vector<float> b = Ramp(100);
  std::vector<float> sum = Ramp(0, 0);
  ASSERT_OK(library.Run(TestCall({"Add", "Double"}), {{a.data(), b.data(), sum.data()}}, pool));
  EXPECT_EQ(sum, Ramp(200, 4));

  std::array<int64_t, 3> values = {int64_t{3} << 60U, int64_t{1} << 40U, int64_t{1} << 50U};
  ASSERT_OK(library.Run({.phases = {{"Scale", 1}}}, std::array<void*, 1>{values.data()}, pool));
  EXPECT_EQ(values[0], 3 * (int64_t{1} << 50U));
}

TEST(LinkKernelsTest, ALibraryIsNeverMistakenForAnEarlierOne) {
  std::vector<host::KernelLibrary> loaded;
  for (const std::string name : {"Aaa", "Bbb", "Ccc"}) {
    ASSERT_OK_AND_ASSIGN(const std::string bytes, LinkKernels({{Renamed("Add", name)}}));
    ASSERT_OK_AND_ASSIGN(const host::KernelLibrary library, host::KernelLibrary::Load(bytes));
    EXPECT_OK(library.Bind(TestCall({name}), {}));
    EXPECT_THAT(library.Bind(TestCall({"Add"}), {}), FailsWith("no function Add"));
    loaded.push_back(library);
  }
}

TEST(LinkKernelsTest, AnUndefinedSymbolFailsOnlyThatLink) {
  EXPECT_THAT(LinkKernels({{Renamed("memcpy", "floorf")}}), FailsWith("undefined symbol: floorf"));
  EXPECT_OK(LinkKernels({{TestObject()}}));
}

TEST(LinkKernelsTest, ThreadsMayLinkAtOnce) {
  const std::vector<std::string> objects = {TestObject()};
  ASSERT_OK_AND_ASSIGN(const std::string expected, LinkKernels(objects));
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { EXPECT_TRUE(LinkKernels(objects).value_or("") == expected); });
  }
}

TEST(WriteModelTest, RunsWhereverTheWeightsAre) {
  // In place; copied to huge pages; and aligned in the file as well.
  for (const int64_t offset : {0, 1 << 20, 5 << 20}) {
    ASSERT_OK_AND_ASSIGN(const std::string path, WriteTestModel(TestImage(10, offset)));
    ASSERT_OK_AND_ASSIGN(host::LoadedModel model, host::LoadedModel::Load(path, 4));
    EXPECT_EQ(model.threads(), 4);
    EXPECT_THAT(RunOnRamp(model), IsOkAndHolds(Ramp(20, 3))) << offset;
  }
}

TEST(WriteModelTest, AModelMayBeEmpty) {
  ModelImage image;
  image.inputs = {{"nothing", DType::kInt64, {0, 3}}};
  image.outputs = {{"nothing", DType::kBool, {0}}};
  ASSERT_OK_AND_ASSIGN(const std::string path, WriteTestModel(image));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, host::LoadedModel::Load(path));
  ASSERT_OK(model.SetInput(model.description().inputs[0], nullptr));
  EXPECT_THAT(model.Profile(1), IsOkAndHolds(SizeIs(0)));
  EXPECT_TRUE(model.Output(0).empty());
}

TEST(WriteModelTest, IsSmallAndReproducible) {
  ASSERT_OK_AND_ASSIGN(const std::string first, ModelBytes(TestImage(), "one.so"));
  // An open file changes the names of the linker's own.
  ASSERT_OK_AND_ASSIGN(const OutputFile open, OutputFile::Create(testing::TempDir() + "unused"));
  ASSERT_OK_AND_ASSIGN(const std::string second, ModelBytes(TestImage(), "another.so"));
  EXPECT_TRUE(first == second);
  EXPECT_LT(first.size(), 100'000);
}

TEST(WriteModelTest, RefusesAnInconsistentImage) {
  ModelImage image = TestImage();
  image.arena_bytes = 0;
  EXPECT_THAT(WriteTestModel(image), FailsWith("starts at byte 128 of 0"));
  image = TestImage();
  image.weight_bytes = 100;
  EXPECT_THAT(WriteTestModel(image), FailsWith("outside weights"));
  image = TestImage();
  image.inputs.push_back(image.inputs[0]);
  EXPECT_THAT(WriteTestModel(image), FailsWith("two inputs are named 'x'"));
}

TEST(WriteModelTest, EveryTypeHasItsOwnSpelling) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    EXPECT_EQ(FromApiType(ToApiType(static_cast<DType>(i))), static_cast<DType>(i));
  }
  EXPECT_EQ(FromApiType({HONE_UINT, 16, 1}), DType::kUInt16);
  EXPECT_EQ(FromApiType({HONE_FLOAT, 32, 4}), std::nullopt);
}

TEST(LoadedModelTest, DescribesTimesAndProfiles) {
  ASSERT_OK_AND_ASSIGN(const std::string path, WriteTestModel(TestImage()));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, host::LoadedModel::Load(path));
  const host::ModelDescription& description = model.description();
  EXPECT_EQ(description.outputs[0].name, "y");
  EXPECT_THAT(description.outputs[0].shape, ElementsAre(kTestRows, kTestColumns));
  EXPECT_THAT(description.features, ElementsAre("sse", "sse2"));
  EXPECT_EQ(description.kernels[0].description, "add, double");
  EXPECT_EQ(description.kernels[1].flops, 35);
  EXPECT_EQ(description.kernels[1].bytes, 420);
  ASSERT_OK_AND_ASSIGN(const host::ThreadPool available, host::ThreadPool::Create(0));
  EXPECT_EQ(model.threads(), std::min(3, available.threads()));

  const std::vector<float> input = Ramp(0);
  ASSERT_OK(model.SetInput(description.inputs[0], input.data()));
  EXPECT_THAT(model.Time(5), IsOkAndHolds(SizeIs(5)));
  EXPECT_THAT(model.Profile(3), IsOkAndHolds(AllOf(SizeIs(2), Each(Gt(0)))));
}

TEST(LoadedModelTest, ModelsFromOnePathStayApartAndShareAPool) {
  ASSERT_OK_AND_ASSIGN(const host::ThreadPool pool, host::ThreadPool::Create(2));
  ASSERT_OK_AND_ASSIGN(const std::string path, WriteTestModel(TestImage(1)));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel before, host::LoadedModel::Load(path, pool));
  ASSERT_OK(WriteTestModel(TestImage(2)));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel after, host::LoadedModel::Load(path, pool));
  ASSERT_EQ(unlink(path.c_str()), 0);
  EXPECT_THAT(RunOnRamp(before), IsOkAndHolds(Ramp(2, 3)));
  EXPECT_THAT(RunOnRamp(after), IsOkAndHolds(Ramp(4, 3)));
}

TEST(LoadedModelTest, RefusesACpuThatLacksInstructions) {
  ModelImage image = TestImage();
  image.target.features = {"future1", "sse2", "future2"};
  ASSERT_OK_AND_ASSIGN(const std::string path, WriteTestModel(image));
  EXPECT_THAT(host::LoadedModel::Load(path), FailsWith("lacks: future1 future2;"));
  EXPECT_OK(host::DescribeModel(path));
}

TEST(LoadedModelTest, RefusesOtherFiles) {
  ASSERT_OK_AND_ASSIGN(std::string bytes, ModelBytes(TestImage()));
  EXPECT_THAT(host::LoadedModel::Load("absent.so"), FailsWith("cannot read absent.so"));
  EXPECT_THAT(host::LoadedModel::Load("."), FailsWith("cannot read .: Is a directory"));
  EXPECT_THAT(LoadBytes(""), FailsWith("bytes.so: the file is empty"));
  EXPECT_THAT(LoadBytes("some text"), FailsWith("not a model"));
  ASSERT_OK_AND_ASSIGN(const std::string kernels, LinkKernels({{TestObject()}}));
  EXPECT_THAT(LoadBytes(kernels), FailsWith("not a model"));
  for (const size_t size : {size_t{10}, size_t{100}, bytes.size() / 2, bytes.size() - 1}) {
    EXPECT_THAT(LoadBytes(bytes.substr(0, size)), FailsWith("truncated")) << size;
  }

  constexpr runtime::ModelNote kNote;
  const size_t note = bytes.find(std::string(reinterpret_cast<const char*>(&kNote), sizeof(kNote)));
  ASSERT_THAT(note, Not(std::string::npos));
  bytes[note + offsetof(runtime::ModelNote, api_version)] = 99;
  EXPECT_THAT(LoadBytes(bytes), FailsWith("version 99 of the API"));
}

}  // namespace
}  // namespace hone::codegen
