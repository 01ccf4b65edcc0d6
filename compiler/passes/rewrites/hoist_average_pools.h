#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Moves an average pool ahead of the pointwise convolution and bias that feed it, which then have
// fewer pixels to compute. Expects the form that FoldScaleAndShift leaves.
absl::StatusOr<Function> HoistAveragePools(const Function& function);

}  // namespace hone::passes
