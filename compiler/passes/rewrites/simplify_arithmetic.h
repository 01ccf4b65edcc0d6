#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Replaces powers and divisions by cheaper operators, and moves the scalar factors of a product's
// operands to its result.
absl::StatusOr<Function> SimplifyArithmetic(const Function& function);

}  // namespace hone::passes
