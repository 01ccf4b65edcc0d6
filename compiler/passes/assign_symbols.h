// Replaces each `?` of a function by a formula, so that the other passes can reason about sizes.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/symbol_table.h"

namespace hone::passes {

// By the names in ParameterNode::size_names.
using TypicalSizes = std::map<std::string, int64_t>;

struct SymbolicFunction {
  Function function;
  SymbolTable symbols;
};

// `function` has only the nodes of a dataflow one, and the last operand of each dynamic call
// follows from parameters, constants and sizes_of by size arithmetic. In the result no call is
// dynamic, and only broadcast_to has an operand whose size may or may not be 1.
absl::StatusOr<SymbolicFunction> AssignSymbols(const Function& function,
                                               const TypicalSizes& typical = {});

}  // namespace hone::passes
