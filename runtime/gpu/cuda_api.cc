#include "runtime/gpu/cuda_api.h"

#include "runtime/error.h"
#include "runtime/gpu/driver.h"

namespace hone::runtime {

HoneStatus CudaApi::Start(HoneError* error) const {
  constexpr const char* kCure = "install NVIDIA's driver, release 525 or later";
  int version = 0;
  if (driver_version == nullptr || driver_version(&version) != 0) {
    return Fail(error, HONE_UNSUPPORTED_GPU, "there is no CUDA driver (libcuda.so.1); %s", kCure);
  }
  if (version < kOldestCudaDriver) {
    return Fail(error, HONE_UNSUPPORTED_GPU, "the driver is for CUDA %d.%d, and hone needs %d; %s",
                version / 1000, version % 1000 / 10, kOldestCudaDriver / 1000, kCure);
  }
  if (missing != nullptr)
    return Fail(error, HONE_UNSUPPORTED_GPU, "the CUDA driver lacks %s; %s", missing, kCure);
  if (Check(init(0), "start", error) == HONE_OK) return HONE_OK;
  Append(error, "; check that nvidia-smi lists a GPU, and CUDA_VISIBLE_DEVICES if it is set");
  return HONE_UNSUPPORTED_GPU;
}

HoneStatus CudaApi::Check(int result, const char* action, HoneError* error) const {
  if (result == 0) return HONE_OK;
  const char* name = nullptr;
  if (error_name(result, &name) != 0) name = "an unknown error";
  return Fail(error, result == kCudaOutOfMemory ? HONE_OUT_OF_MEMORY : HONE_GPU_ERROR,
              "CUDA cannot %s: %s (%d)", action, name, result);
}

}  // namespace hone::runtime
