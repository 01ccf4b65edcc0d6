#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Replaces the floats between a dequantisation and a quantisation by integers, for chips without
// floating point. Scales become 64-bit multipliers and a shift, and functions of one tensor of
// bytes become tables. What has no such form stays as it is. Results may move by a step.
absl::StatusOr<Function> UseFixedPoint(const Function& function);

}  // namespace hone::passes
