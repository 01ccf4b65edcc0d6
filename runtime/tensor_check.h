#pragma once

#include "runtime/hone.h"

namespace hone::runtime {

// One of the model's inputs or outputs, as a context has it now.
struct BoundTensor {
  int64_t* shape;
  int64_t bytes;
};

// Whether kernels can use `given` as the tensor `wanted`. `role` is "input" or "output".
// `cuda_ordinal` is the device whose memory the model takes beside the host's, or -1.
HoneStatus CheckTensor(const char* role, const HoneTensorInfo& wanted, const HoneTensor& given,
                       int cuda_ordinal, HoneError* error);

// Whether the output's `shape` is `wanted`, where that is not HONE_ANY_SIZE.
HoneStatus CheckResultShape(const HoneTensorInfo& output, const int64_t* shape,
                            const int64_t* wanted, HoneError* error);

// Of a tensor with the rank and type of `like`. It is negative if a size is, or if it is too large.
int64_t BytesOf(const HoneTensor& like, const int64_t* shape);

bool IsOnCudaDevice(const HoneTensor& tensor);

}  // namespace hone::runtime
