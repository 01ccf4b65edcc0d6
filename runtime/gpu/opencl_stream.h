#pragma once

#include "runtime/gpu/driver.h"
#include "runtime/gpu/opencl_api.h"

namespace hone::runtime {

// The stream borrows `api`.
HoneStatus OpenOpenClStream(const OpenClApi& api, void* context, void* device, GpuStream*& stream,
                            HoneError* error);

}  // namespace hone::runtime
