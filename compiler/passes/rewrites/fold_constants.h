#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/evaluator.h"

namespace hone::passes {

// Computes the calls whose operands are all constant, except those that would make a large constant
// out of small ones.
absl::StatusOr<Function> FoldConstants(const Function& function, Evaluator evaluate);

}  // namespace hone::passes
