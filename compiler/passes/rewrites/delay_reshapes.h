#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Moves a reshape that merges axes after the elementwise calls that follow it, so that they can
// fuse with what comes before it.
absl::StatusOr<Function> DelayReshapes(const Function& function);

}  // namespace hone::passes
