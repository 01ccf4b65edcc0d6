#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/evaluator.h"

namespace hone::passes {

// Runs the graph passes in order, verifying after each. The result computes the same outputs from
// the same parameters, and its structure does not depend on the values of any weights.
absl::StatusOr<Function> Optimize(Function function, Evaluator evaluate);

// The last rewrites before Fuse, whose results no other format could hold. `shares_weights` says
// that other versions of the function, for other sizes, use the same weights.
absl::StatusOr<Function> ArrangeForKernels(const Function& function, bool shares_weights);

// Simplifies a quantised function as Optimize does, and then makes what it can of it integer only.
absl::StatusOr<Function> LowerToIntegers(Function function, Evaluator evaluate);

// Only the first passes, which leave one spelling for each idea and fold constants.
absl::StatusOr<Function> Normalize(Function function, Evaluator evaluate);

}  // namespace hone::passes
