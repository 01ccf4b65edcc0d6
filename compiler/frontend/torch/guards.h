// The sizes for which an exported graph is right. Tracing has taken Python's branches on them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/torch/call.h"

namespace hone::frontend::torch {

struct GuardedInput {
  std::string name;
  Value value;
  std::vector<Extent> declared;  // A tensor's sizes, or an integer itself.
};

std::vector<Condition> ConditionsOnInputs(NetworkWriter& writer, const Program& program,
                                          const std::vector<GuardedInput>& inputs);

// If the formula is one symbol.
std::optional<std::string> SymbolIn(std::string_view formula);

}  // namespace hone::frontend::torch
