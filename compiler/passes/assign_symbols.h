// Replaces each `?` of a function by a formula, so that the other passes can reason about sizes.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/symbol_table.h"

namespace hone::passes {

struct SizeAssumptions {
  // For each parameter. Without them, it has its TypicalShape.
  std::vector<Shape> typical_shapes = {};
  int64_t typical_element = 64;  // Of a small tensor of integers.
  // Whether sizes that share a name are equal, which the run then checks.
  bool trusts_names = true;
  std::vector<int> ones = {};  // Symbols, of an earlier result, that the run checks to be 1.
};

struct SymbolicFunction {
  Function function;
  SymbolTable symbols;
};

// `function` has only the nodes of a dataflow one, and the last operand of each dynamic call
// follows from parameters, constants and sizes_of by size arithmetic. In the result no call is
// dynamic, and only broadcast_to has an operand whose size may or may not be 1.
absl::StatusOr<SymbolicFunction> AssignSymbols(const Function& function,
                                               const SizeAssumptions& assumptions = {});

}  // namespace hone::passes
