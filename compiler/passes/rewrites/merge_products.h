#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Turns products of one operand with different constant weights, such as attention's Q, K and V,
// into slices of one product. It leaves those that have elementwise work to fuse with.
absl::StatusOr<Function> MergeProducts(const Function& function);

}  // namespace hone::passes
