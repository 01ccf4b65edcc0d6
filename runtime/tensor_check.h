#pragma once

#include "runtime/hone.h"

namespace hone::runtime {

// Whether kernels can use `given` as the tensor `wanted`. `role` is "input" or "output".
HoneStatus CheckTensor(const char* role, const HoneTensorInfo& wanted, const HoneTensor& given,
                       HoneError* error);

}  // namespace hone::runtime
