#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Drops slices, pads and the like that change nothing, moves a border of zeros into the convolution
// that reads it, and lets a concatenation reuse an earlier one that it extends.
absl::StatusOr<Function> SimplifyMovement(const Function& function);

}  // namespace hone::passes
