// A stream of steps on the stand-in driver, against the same library for the CPU.
#include <dlfcn.h>

#include <string>
#include <vector>

#include "runtime/hone.h"
#include "tests/gpu/gpu_tools.h"
#include "tests/gpu/stand_in_driver.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

#define SYMBOL(library, name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

class Stepper {
 public:
  explicit Stepper(const char* path) : library_(dlopen(path, RTLD_NOW)) {
    EXPECT_EQ(SYMBOL(library_, hone_model_load)(&model_, &error_), HONE_OK) << error_.message;
    EXPECT_EQ(SYMBOL(library_, hone_context_create)(model_, nullptr, &context_, &error_), HONE_OK);
  }
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  ~Stepper() {
    SYMBOL(library_, hone_context_release)(context_);
    SYMBOL(library_, hone_model_release)(model_);
  }

  std::vector<float> Step(std::vector<float> x) {
    std::vector<float> y(x.size());
    HoneTensor tensor = SYMBOL(library_, hone_input_info)(0)->tensor;
    tensor.data = x.data();
    SYMBOL(library_, hone_set_input)(context_, "x", &tensor, &error_);
    tensor.data = y.data();
    SYMBOL(library_, hone_set_output)(context_, SYMBOL(library_, hone_output_info)(0)->name,
                                      &tensor, &error_);
    EXPECT_EQ(SYMBOL(library_, hone_run)(context_, &error_), HONE_OK) << error_.message;
    return y;
  }

 private:
  void* library_;
  HoneModel* model_ = nullptr;
  HoneContext* context_ = nullptr;
  HoneError error_ = {};
};

using CudaStateTest = Sandbox;

TEST_F(CudaStateTest, AStepReplaysOneGraphAndCopiesOnlyItsOwnRows) {
  environment_ = UseGpuTools();
  for (const char* target : {"cuda:sm_80", "host"}) {
    ASSERT_THAT(Hone({"compile", Runfile("tests/gpu/growing.relay"), "--state", "output1=past",
                      "--target", target, "-o", std::string(target, 4) + ".so"}),
                Succeeds());
  }
  void* library = dlopen(Runfile("tests/gpu/libcuda.so.1").c_str(), RTLD_NOW);
  StandInDriver& driver = *SYMBOL(library, StandInControls)() = {.network = "growing"};
  {
    Stepper gpu("./cuda.so");
    Stepper cpu("./host.so");
    constexpr int kSteps = 150;
    for (int step = 0; step < kSteps; ++step) {
      std::vector<float> x(8);
      for (int i = 0; i < 8; ++i) x[i] = static_cast<float>((step * 7 + i * i) % 11) / 9;
      EXPECT_THAT(gpu.Step(x), testing::Pointwise(testing::FloatNear(1e-5), cpu.Step(x))) << step;
    }
    EXPECT_EQ(driver.counts["cuGraphInstantiateWithFlags"], 1);
    EXPECT_EQ(driver.counts["cuGraphLaunch"], kSteps);
    EXPECT_EQ(driver.counts["cuLaunchKernel"], 0);
    // A row in, two out, and the state again each time that it outgrows its memory by half.
    EXPECT_LT(driver.copied_bytes, kSteps * 32 * (3 + 3));
  }
  EXPECT_EQ(driver.live_objects, 0);
}

}  // namespace
}  // namespace hone
