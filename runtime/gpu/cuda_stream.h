#pragma once

#include "runtime/gpu/cuda_api.h"
#include "runtime/gpu/driver.h"

namespace hone::runtime {

// The stream borrows `api`.
HoneStatus OpenCudaStream(const CudaApi& api, void* context, GpuStream*& stream, HoneError* error);

}  // namespace hone::runtime
