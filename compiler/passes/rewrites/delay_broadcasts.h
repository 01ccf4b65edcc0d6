#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Moves broadcast_to after elementwise calls, and drops it where they broadcast anyway.
absl::StatusOr<Function> DelayBroadcasts(const Function& function);

}  // namespace hone::passes
