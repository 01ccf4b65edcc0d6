// Evaluates the part of Python in which PyTorch writes sizes and the guards on them.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/torch/value.h"

namespace hone::frontend::torch {

struct Names {
  absl::FunctionRef<Value(const std::string& name)> symbol;  // For SymPy's Symbol('s0').
  absl::FunctionRef<Value(const Path& path)> input;          // For L['x'][0].
};

Value EvaluateExpression(NetworkWriter& writer, std::string_view text, const Names& names);

}  // namespace hone::frontend::torch
