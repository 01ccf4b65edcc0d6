#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// A product or convolution of two dequantised or centred tensors of bytes becomes one of the bytes
// themselves, with exact int32 sums. Zero points and scales apply to the sums.
//
// Where only a matrix of weights is quantised, it stays so, for the product to widen as it reads.
absl::StatusOr<Function> UseIntegerProducts(const Function& function);

}  // namespace hone::passes
