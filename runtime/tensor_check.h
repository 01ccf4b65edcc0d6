#pragma once

#include "runtime/hone.h"

namespace hone::runtime {

// Whether kernels can use `given` as the tensor `wanted`. `role` is "input" or "output".
// `cuda_ordinal` is the device whose memory the model takes beside the host's, or -1.
HoneStatus CheckTensor(const char* role, const HoneTensorInfo& wanted, const HoneTensor& given,
                       int cuda_ordinal, HoneError* error);

bool IsOnCudaDevice(const HoneTensor& tensor);

}  // namespace hone::runtime
