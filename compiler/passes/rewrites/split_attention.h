#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// A single query has too few heads to keep the threads busy. So each share of the keys gets a
// softmax of its own, and the shares' results are then weighed by their sums.
absl::StatusOr<Function> SplitAttention(const Function& function);

}  // namespace hone::passes
