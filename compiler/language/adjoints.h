// Each operator's contribution to the gradient of its operands, written with other operators.
#pragma once

#include <cstddef>
#include <span>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/graph/graph.h"

namespace hone::language {

struct AdjointCall {
  frontend::NetworkWriter& writer;
  const CallNode& call;
  std::span<const frontend::TypedValue> operands;
  std::span<const frontend::TypedValue> results;
  std::span<const frontend::TypedValue> gradients;  // One for each result.
};

// Has the type of that operand, which holds floats.
frontend::ValueOr Adjoint(const AdjointCall& call, size_t operand);

// The parts of Adjoint, in adjoints_of_layers.cc.
frontend::ValueOr NormalizationAdjoint(const AdjointCall& call, size_t operand);
frontend::ValueOr ProductAdjoint(const AdjointCall& call, size_t operand);
frontend::ValueOr ConvolutionAdjoint(const AdjointCall& call, size_t operand);

}  // namespace hone::language
