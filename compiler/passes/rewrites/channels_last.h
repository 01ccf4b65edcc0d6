#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Makes convolutions and pools channels-last, and carries that layout through the calls between
// them. Weights keep their layout. MergeRearrangements tidies the transposes left at the edges.
absl::StatusOr<Function> UseChannelsLast(const Function& function);

}  // namespace hone::passes
