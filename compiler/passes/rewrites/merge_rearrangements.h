#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Reduces each chain of reshapes and transposes to at most one transpose between two reshapes.
absl::StatusOr<Function> MergeRearrangements(const Function& function);

}  // namespace hone::passes
