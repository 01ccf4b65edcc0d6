// The C API, as a program that opens a linked model sees it.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <filesystem>
#include <thread>
#include <tuple>
#include <utility>

#include "compiler/codegen/link/testing.h"
#include "runtime/hone.h"
#include "runtime/system.h"
#include "support/testing.h"
// After hone.h, so that hone.h declares its own types.
#include "dlpack/dlpack.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): the replacement is a cast.
#define API(name) reinterpret_cast<decltype(name)*>(dlsym(library_, #name))

namespace hone::codegen {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

#define SAME_FIELD(ours, theirs, field)                             \
  static_assert(offsetof(ours, field) == offsetof(theirs, field) && \
                sizeof(ours::field) == sizeof(theirs::field))
SAME_FIELD(HoneTensor, DLTensor, data);
SAME_FIELD(HoneTensor, DLTensor, device);
SAME_FIELD(HoneTensor, DLTensor, ndim);
SAME_FIELD(HoneTensor, DLTensor, dtype);
SAME_FIELD(HoneTensor, DLTensor, shape);
SAME_FIELD(HoneTensor, DLTensor, strides);
SAME_FIELD(HoneTensor, DLTensor, byte_offset);
SAME_FIELD(HoneDevice, DLDevice, device_type);
SAME_FIELD(HoneDevice, DLDevice, device_id);
SAME_FIELD(HoneDataType, DLDataType, code);
SAME_FIELD(HoneDataType, DLDataType, bits);
SAME_FIELD(HoneDataType, DLDataType, lanes);
static_assert(sizeof(HoneTensor) == sizeof(DLTensor));
static_assert(std::array<int, 6>{HONE_CPU, HONE_INT, HONE_UINT, HONE_FLOAT, HONE_BFLOAT,
                                 HONE_BOOL} ==
              std::array<int, 6>{kDLCPU, kDLInt, kDLUInt, kDLFloat, kDLBfloat, kDLBool});

class ApiTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(path_, WriteTestModel(TestImage(10, 100'000)));
    library_ = dlopen(path_.c_str(), RTLD_NOW);
    ASSERT_NE(library_, nullptr) << dlerror();
    ASSERT_EQ(API(hone_model_load)(&model_, &error_), HONE_OK);
    ASSERT_EQ(API(hone_context_create)(model_, nullptr, &context_, &error_), HONE_OK);
  }

  void TearDown() override {
    if (library_ == nullptr) return;
    API(hone_context_release)(context_);
    API(hone_model_release)(model_);
    dlclose(library_);
  }

  HoneTensor TensorOf(std::vector<float>& values) {
    HoneTensor tensor = API(hone_input_info)(0)->tensor;
    tensor.data = values.data();
    return tensor;
  }

  std::vector<float> Output(HoneContext* context) {
    HoneTensor tensor = {};
    EXPECT_EQ(API(hone_get_output)(context, "y", &tensor, nullptr), HONE_OK);
    const auto* values = static_cast<const float*>(tensor.data);
    return {values, values + tensor.shape[0] * tensor.shape[1]};
  }

  std::string Message(HoneStatus status) const { return status == HONE_OK ? "ok" : error_.message; }
  std::string SetInput(const HoneTensor& tensor, const char* name = "x") {
    return Message(API(hone_set_input)(context_, name, &tensor, &error_));
  }
  std::string SetOutput(const HoneTensor* tensor) {
    return Message(API(hone_set_output)(context_, "y", tensor, &error_));
  }
  std::string RunModel() { return Message(API(hone_run)(context_, &error_)); }

  // NOLINTBEGIN(readability-identifier-naming)
  std::string path_;
  void* library_ = nullptr;
  HoneModel* model_ = nullptr;
  HoneContext* context_ = nullptr;
  HoneError error_ = {};
  std::vector<float> input_ = Ramp(0);
  // NOLINTEND(readability-identifier-naming)
};

TEST_F(ApiTest, NeedsOnlyLibcAndExportsOnlyTheApi) {
  const link_map* map = nullptr;
  ASSERT_EQ(dlinfo(library_, RTLD_DI_LINKMAP, &map), 0);
  const char* strings = nullptr;
  for (const Elf64_Dyn* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = reinterpret_cast<const char*>(entry->d_un.d_ptr);
  }
  std::vector<std::string> needed;
  for (const Elf64_Dyn* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) needed.emplace_back(strings + entry->d_un.d_val);
  }
  EXPECT_THAT(needed, ElementsAre("libc.so.6"));
  for (const char* name : {"Add", "hone_programs", "hone_weights", "__divti3"}) {
    EXPECT_EQ(dlsym(library_, name), nullptr) << name;
  }
  EXPECT_EQ(API(hone_api_version)(), HONE_API_VERSION);
  EXPECT_EQ(API(hone_input_info)(1), nullptr);
  EXPECT_EQ(API(hone_output_info)(1), nullptr);
  EXPECT_EQ(API(hone_kernel_info)(2), nullptr);
}

TEST_F(ApiTest, OutputsAreTheCallersOrTheRuntimes) {
  ASSERT_EQ(SetInput(TensorOf(input_)), "ok");
  std::vector<float> mine = Ramp(0, 0);
  const HoneTensor output = TensorOf(mine);
  ASSERT_EQ(SetOutput(&output), "ok");
  ASSERT_EQ(RunModel(), "ok");
  EXPECT_EQ(mine, Ramp(20, 3));

  std::vector<float> shifted = Ramp(1);
  shifted.insert(shifted.begin(), -1);
  HoneTensor input = TensorOf(shifted);
  input.byte_offset = sizeof(float);
  input.strides = nullptr;
  ASSERT_EQ(SetInput(input), "ok");
  ASSERT_EQ(SetOutput(nullptr), "ok");
  ASSERT_EQ(RunModel(), "ok");
  EXPECT_EQ(Output(context_), Ramp(23, 3));
  EXPECT_EQ(mine, Ramp(20, 3));
}

TEST_F(ApiTest, SaysWhatIsWrongWithATensor) {
  const auto with = [&](auto change) {
    HoneTensor tensor = TensorOf(input_);
    change(tensor);
    return SetInput(tensor);
  };
  std::array<int64_t, 2> other = {1, kTestRows};
  EXPECT_EQ(SetInput(TensorOf(input_), "y"), "the model has no input 'y'; it has 'x'");
  EXPECT_EQ(with([&](HoneTensor& t) { t.shape = other.data(); }),
            "input 'x' has shape [1, 7], but the model was compiled for [7, 5]");
  EXPECT_EQ(with([](HoneTensor& t) { t.dtype = {HONE_INT, 64, 1}; }),
            "input 'x' has type int64, but the model was compiled for float32");
  EXPECT_THAT(with([](HoneTensor& t) { t.ndim = 1; }), HasSubstr("has shape [7],"));
  EXPECT_THAT(with([](HoneTensor& t) { t.shape = nullptr; }), HasSubstr("no shape"));
  EXPECT_THAT(with([&](HoneTensor& t) { t.strides = other.data(); }), HasSubstr("strides [1, 7]"));
  EXPECT_THAT(with([](HoneTensor& t) { t.device = {kDLCUDA, 0}; }), HasSubstr("device type 2"));
  EXPECT_THAT(with([](HoneTensor& t) { t.data = nullptr; }), HasSubstr("no data"));
  EXPECT_THAT(with([](HoneTensor& t) { t.byte_offset = 2; }), HasSubstr("not aligned"));
  EXPECT_EQ(SetInput(TensorOf(input_), std::string(5000, 'x').c_str()).size(),
            sizeof(error_.message) - 1);
  EXPECT_EQ(RunModel(), "input 'x' has not been set");
}

TEST_F(ApiTest, RefusesToOverwriteAnInput) {
  const HoneTensor tensor = TensorOf(input_);
  ASSERT_EQ(SetInput(tensor), "ok");
  ASSERT_EQ(RunModel(), "ok");
  ASSERT_EQ(SetOutput(&tensor), "ok");
  EXPECT_THAT(RunModel(), HasSubstr("output 'y' overlaps input 'x'"));
  EXPECT_EQ(input_, Ramp(0));
}

TEST_F(ApiTest, RefusesBadArguments) {
  HonePool* pool = nullptr;
  double seconds = 0;
  EXPECT_EQ(API(hone_run)(nullptr, nullptr), HONE_INVALID_ARGUMENT);
  EXPECT_EQ(SetInput(TensorOf(input_), nullptr), "hone_set_input: an argument is NULL");
  EXPECT_THAT(Message(API(hone_pool_create)(-1, 0, &pool, &error_)), HasSubstr("not -1"));
  EXPECT_THAT(Message(API(hone_pool_create)(1, 6, &pool, &error_)), HasSubstr("unknown flags"));
  EXPECT_THAT(Message(API(hone_profile)(context_, &seconds, 1, &error_)), HasSubstr("2 kernels"));
  API(hone_pool_release)(pool);
}

TEST_F(ApiTest, NoticesAFileThatEndsInItsWeights) {
  const std::unique_ptr<std::byte, void (*)(std::byte*)> page(
      runtime::MapPages(1), [](std::byte* pages) { runtime::UnmapPages(pages, 1); });
  if (madvise(page.get(), 1, runtime::kPopulateRead) != 0) GTEST_SKIP() << "needs Linux 5.14";
  ASSERT_OK_AND_ASSIGN(const FileContents file, ReadFile(path_));
  ASSERT_EQ(truncate(path_.c_str(), std::ssize(file.bytes) - 50'000), 0);
  HoneModel* model = nullptr;
  EXPECT_EQ(API(hone_model_load)(&model, &error_), HONE_DAMAGED_LIBRARY);
  EXPECT_THAT(error_.message, HasSubstr("truncated"));
}

TEST_F(ApiTest, LibrariesShareTheDefaultPoolAndOutliveEachOther) {
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  const auto run = [&] {
    ASSERT_EQ(SetInput(TensorOf(input_)), "ok");
    ASSERT_EQ(RunModel(), "ok");
    EXPECT_EQ(Output(context_), Ramp(20, 3));
  };
  const auto with_one_library = threads();
  const std::string copy = path_ + ".copy";
  std::filesystem::copy_file(path_, copy);
  void* first = std::exchange(library_, dlopen(copy.c_str(), RTLD_NOW));
  HoneModel* model = nullptr;
  HoneContext* context = nullptr;
  ASSERT_EQ(API(hone_model_load)(&model, &error_), HONE_OK);
  ASSERT_EQ(API(hone_context_create)(model, nullptr, &context, &error_), HONE_OK);
  EXPECT_EQ(threads(), with_one_library);

  // The first library's code, which the workers run, is unmapped.
  std::swap(library_, first);
  TearDown();
  EXPECT_EQ(dlopen(path_.c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
  std::tie(library_, model_, context_) = std::tie(first, model, context);
  run();
  EXPECT_GE(threads(), with_one_library);
}

TEST_F(ApiTest, ContextsRunAtOnce) {
  std::array<std::jthread, 4> callers;
  for (float first = 0; std::jthread& caller : callers) {
    caller = std::jthread([this, first] {
      HoneContext* context = nullptr;
      ASSERT_EQ(API(hone_context_create)(model_, nullptr, &context, nullptr), HONE_OK);
      std::vector<float> values = Ramp(first);
      const HoneTensor tensor = TensorOf(values);
      EXPECT_EQ(API(hone_set_input)(context, "x", &tensor, nullptr), HONE_OK);
      for (int run = 0; run < 200; ++run) {
        EXPECT_EQ(API(hone_run)(context, nullptr), HONE_OK);
        EXPECT_EQ(Output(context), Ramp(20 + 3 * first, 3));
      }
      API(hone_context_release)(context);
    });
    first += 100;
  }
}

}  // namespace
}  // namespace hone::codegen
