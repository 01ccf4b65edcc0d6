#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Folds constant scales and shifts along the output channels into the convolution or product before
// them. Each one with constant float weights is left with exactly one bias, since exporters omit a
// bias that happens to be zero.
absl::StatusOr<Function> FoldScaleAndShift(const Function& function);

}  // namespace hone::passes
