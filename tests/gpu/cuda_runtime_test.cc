// A compiled model's CUDA code, through the public API, against the stand-in driver.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "runtime/hone.h"
#include "tests/gpu/gpu_tools.h"
#include "tests/gpu/stand_in_driver.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

using ::testing::HasSubstr;

#define SYMBOL(library, name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
#define API(name) SYMBOL(model_library, name)

class CudaRuntimeTest : public Sandbox {
 protected:
  void SetUp() override {
    environment_ = UseGpuTools();
    Sandbox::SetUp();
    driver_library_ = dlopen(Runfile("tests/gpu/libcuda.so.1").c_str(), RTLD_NOW);
    ASSERT_NE(driver_library_, nullptr) << dlerror();
    driver_ = SYMBOL(driver_library_, StandInControls)();
    *driver_ = {};
    if (model_library == nullptr) {
      ASSERT_THAT(Hone({"compile", "zoo:tiny-cnn", "--target", "cuda:sm_80", "-o", "m.so"}),
                  Succeeds());
      model_library = dlopen("./m.so", RTLD_NOW);
      ASSERT_NE(model_library, nullptr) << dlerror();
    }
    input_ = API(hone_input_info)(0);
    output_ = API(hone_output_info)(0);
    image_.resize(input_->bytes / sizeof(float));
    for (size_t i = 0; i < image_.size(); ++i) image_[i] = static_cast<float>(i % 13) / 13;
  }

  void TearDown() override {
    Release();
    EXPECT_EQ(driver_->live_objects, 0);
    unsetenv("HONE_GPU");
    Sandbox::TearDown();
  }

  HoneStatus Load() {
    HoneStatus status = API(hone_model_load)(&model_, &error_);
    if (status == HONE_OK) status = API(hone_context_create)(model_, nullptr, &context_, &error_);
    return status == HONE_OK ? SetInput(image_.data(), {HONE_CPU, 0}) : status;
  }

  void Release() {
    API(hone_context_release)(std::exchange(context_, nullptr));
    API(hone_model_release)(std::exchange(model_, nullptr));
  }

  HoneStatus SetInput(void* data, HoneDevice device) {
    HoneTensor tensor = input_->tensor;
    tensor.data = data;
    tensor.device = device;
    return API(hone_set_input)(context_, input_->name, &tensor, &error_);
  }

  HoneStatus RunModel() { return API(hone_run)(context_, &error_); }

  HoneStatus Profile(std::vector<double>& seconds) {
    seconds.resize(API(hone_model_info)()->kernel_count);
    return API(hone_profile)(context_, seconds.data(), seconds.size(), &error_);
  }

  std::string Output() {
    HoneTensor tensor;
    EXPECT_EQ(API(hone_get_output)(context_, output_->name, &tensor, &error_), HONE_OK);
    const void* data = tensor.device.device_type == HONE_CUDA ? OnHost(tensor.data) : tensor.data;
    return {static_cast<const char*>(data), static_cast<size_t>(output_->bytes)};
  }

  std::byte* OnHost(void* address) {
    return SYMBOL(driver_library_, StandInMemory)(reinterpret_cast<uint64_t>(address), 0);
  }

  // As a framework would.
  template <typename... Arguments>
  void CallDriver(const char* name, Arguments... arguments) {
    ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_library_, name))(arguments...),
              0);
  }

  void ExpectLoadFails(const std::string& words) {
    EXPECT_EQ(Load(), HONE_UNSUPPORTED_GPU);
    EXPECT_THAT(error_.message, HasSubstr(words));
    *driver_ = {.live_objects = driver_->live_objects};
  }

  static inline void* model_library = nullptr;
  void* driver_library_ = nullptr;
  StandInDriver* driver_ = nullptr;
  const HoneTensorInfo* input_ = nullptr;
  const HoneTensorInfo* output_ = nullptr;
  std::vector<float> image_;
  HoneModel* model_ = nullptr;
  HoneContext* context_ = nullptr;
  HoneError error_ = {};
};

TEST_F(CudaRuntimeTest, UploadsWeightsOnceAndReplaysOneGraph) {
  ASSERT_EQ(Load(), HONE_OK) << error_.message;
  EXPECT_FALSE(driver_->loaded_ptx);
  ASSERT_EQ(RunModel(), HONE_OK) << error_.message;
  const std::string first = Output();
  image_.assign(image_.size(), 1);
  ASSERT_EQ(RunModel(), HONE_OK);
  EXPECT_NE(Output(), first);
  EXPECT_EQ(driver_->copied_bytes,
            API(hone_model_info)()->weight_bytes + 2 * (input_->bytes + output_->bytes));
  EXPECT_EQ(driver_->counts["cuGraphInstantiateWithFlags"], 1);
  EXPECT_EQ(driver_->counts["cuGraphLaunch"], 2);
  EXPECT_EQ(driver_->counts["cuLaunchKernel"], 0);

  const std::string replayed = Output();
  std::vector<double> seconds;
  ASSERT_EQ(Profile(seconds), HONE_OK) << error_.message;
  EXPECT_THAT(seconds, testing::Each(testing::Gt(0)));
  EXPECT_EQ(Output(), replayed);
}

TEST_F(CudaRuntimeTest, FallsBackOnThePtxIfTheCubinIsRefused) {
  driver_->refuses_cubins = true;
  ASSERT_EQ(Load(), HONE_OK) << error_.message;
  EXPECT_TRUE(driver_->loaded_ptx);
  EXPECT_EQ(RunModel(), HONE_OK) << error_.message;
}

TEST_F(CudaRuntimeTest, TakesTheDevicesTensorsWithoutACopy) {
  setenv("HONE_GPU", "1", 1);
  ASSERT_EQ(Load(), HONE_OK) << error_.message;
  ASSERT_EQ(RunModel(), HONE_OK);
  const std::string expected = Output();

  char* input = nullptr;
  HoneTensor output = output_->tensor;
  output.device = {HONE_CUDA, 1};
  CallDriver("cuCtxPushCurrent_v2", this);
  CallDriver("cuMemAlloc_v2", &input, input_->bytes);
  CallDriver("cuMemAlloc_v2", &output.data, output_->bytes);
  std::memcpy(OnHost(input), image_.data(), input_->bytes);
  EXPECT_EQ(SetInput(input, {HONE_CUDA, 0}), HONE_INVALID_ARGUMENT);
  EXPECT_THAT(error_.message, HasSubstr("the model is on device 1"));
  EXPECT_EQ(SetInput(input + 4, {HONE_CUDA, 1}), HONE_INVALID_ARGUMENT);
  EXPECT_THAT(error_.message, HasSubstr("16 bytes"));
  ASSERT_EQ(SetInput(input, {HONE_CUDA, 1}), HONE_OK);
  ASSERT_EQ(API(hone_set_output)(context_, output_->name, &output, &error_), HONE_OK);
  driver_->copied_bytes = 0;
  ASSERT_EQ(RunModel(), HONE_OK) << error_.message;
  EXPECT_EQ(driver_->copied_bytes, 0);
  EXPECT_EQ(Output(), expected);
  CallDriver("cuMemFree_v2", input);
  CallDriver("cuMemFree_v2", output.data);
  CallDriver("cuCtxPopCurrent_v2", &input);
}

TEST_F(CudaRuntimeTest, EachCallThatFailsIsReportedAndLeaksNothing) {
  std::set<std::string> failed;
  for (int call = 0;; ++call) {
    *driver_ = {.failing_call = call};
    std::vector<double> seconds;
    HoneStatus status = Load();
    if (status == HONE_OK) status = RunModel();
    if (status == HONE_OK) status = Profile(seconds);
    Release();
    const std::string& function = driver_->failed_function;
    ASSERT_EQ(driver_->live_objects, 0) << function;
    const bool has_fallback = function == "cuModuleLoadData";  // The PTX, in place of the cubin.
    ASSERT_EQ(status == HONE_OK, function.empty() || has_fallback)
        << function << ": " << error_.message;
    if (function.empty()) break;
    failed.insert(function);
    if (has_fallback) continue;
    EXPECT_EQ(status == HONE_OUT_OF_MEMORY, function == "cuMemAlloc_v2") << function;
    EXPECT_THAT(error_.message, testing::StartsWith("CUDA cannot "));
  }
  EXPECT_EQ(failed.size(), driver_->counts.size());
  EXPECT_GE(failed.size(), 20);
}

TEST_F(CudaRuntimeTest, SaysWhatIsMissingOrTooOld) {
  driver_->version = 11080;
  ExpectLoadFails("the driver is for CUDA 11.8, and hone needs 12; install");
  driver_->version = 12040;
  ExpectLoadFails("needs a driver for CUDA 13.0");
  driver_->architecture = 75;
  ExpectLoadFails("needs sm_80, and Stand-in_A is sm_75");
  driver_->devices = 0;
  ExpectLoadFails("CUDA_ERROR_NO_DEVICE");
  setenv("HONE_GPU", "2", 1);
  ExpectLoadFails("from 0 to 1");
}

TEST_F(CudaRuntimeTest, ALaterGenerationGetsThePtxIfItsDriverCanReadIt) {
  *driver_ = {.version = 13000, .architecture = 90};
  ExpectLoadFails("needs a driver for CUDA 13.2");
  driver_->architecture = 90;
  ASSERT_EQ(Load(), HONE_OK) << error_.message;
  EXPECT_TRUE(driver_->loaded_ptx);
  EXPECT_EQ(RunModel(), HONE_OK) << error_.message;
}

}  // namespace
}  // namespace hone
