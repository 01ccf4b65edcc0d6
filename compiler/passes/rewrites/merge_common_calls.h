#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Computes equal calls once. It never compares float constants, not even by identity: weights that
// are equal today may differ after training, and the workloads must not change with them.
absl::StatusOr<Function> MergeCommonCalls(const Function& function);

// Does it for what follows from constants alone. Each step of an unrolled loop would otherwise fold
// a copy of the same weights.
absl::StatusOr<Function> MergeCommonConstants(const Function& function);

}  // namespace hone::passes
