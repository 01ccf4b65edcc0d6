#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Leaves one spelling for each idea, which is all that the other passes know. Every product becomes
// nn.matmul, every change of shape a reshape, and batch norm, bias_add and prelu plain arithmetic.
// Splits become slices, so that afterwards no call gives a tuple.
absl::StatusOr<Function> NormalizeOperators(const Function& function);

}  // namespace hone::passes
