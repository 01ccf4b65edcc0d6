#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Where sums of integers are quantised again, folds all scales, biases and zero points, which
// leaves one multiply-add for each integer operand. The result may differ by one step where it lies
// within rounding error of a half.
absl::StatusOr<Function> FoldRequantization(const Function& function);

}  // namespace hone::passes
