#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Computes equal calls once. It never compares float constants, not even by identity: weights that
// are equal today may differ after training, and the workloads must not change with them.
absl::StatusOr<Function> MergeCommonCalls(const Function& function);

}  // namespace hone::passes
