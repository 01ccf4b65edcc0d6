#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Lays products' weights out in panels (tensor/panels.h), so that every schedule, and an embedding
// that is tied to them, reads the same copy. Floats that are exactly bfloat16 or float16 are stored
// as such. It does so for quantised blocks, for products of so few rows that narrow weights speed
// them up, and with `for_all`, for the rest.
absl::StatusOr<Function> UsePanels(const Function& function, bool for_all);

}  // namespace hone::passes
