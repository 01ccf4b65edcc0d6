// Passes over the whole language. Each takes and gives a typed module with the same meaning.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::language {

// Every value has a name already. This moves each pure one into the innermost arm that needs it.
Module ToNormalForm(Module module);

// Drops the bindings that have no effect and are not used, and cells that are only written.
Module EliminateDeadCode(Module module);

// Drops the functions that @main does not reach.
Module RemoveUnusedFunctions(Module module);

// Runs what is known when compiling: calls, matches, references and small operators. Recursion is
// unrolled if all of it ends soon. It leaves dead code.
absl::StatusOr<Module> PartiallyEvaluate(const Module& module);

// The last three together, as before compiling.
absl::StatusOr<Module> Simplify(Module module);

// Makes @main give (result, (a gradient for each parameter)), of the sum of the result's first
// tensor. A dataflow function stays one.
absl::StatusOr<Module> Gradient(const Module& module);

// Equality up to the names of parameters and type variables, and the order of definitions.
bool AreStructurallyEqual(const Module& a, const Module& b);

}  // namespace hone::language
