// Each operator's contribution to the gradient of its operands, written with other operators.
#pragma once

#include <cstddef>
#include <span>

#include "compiler/frontend/network_writer.h"
#include "compiler/graph/graph.h"

namespace hone {

struct AdjointCall {
  NetworkWriter& writer;
  const CallNode& call;
  std::span<const TypedValue> operands;
  std::span<const TypedValue> results;
  std::span<const TypedValue> gradients;  // One for each result.
};

// Has the type of that operand, which holds floats.
ValueOr Adjoint(const AdjointCall& call, size_t operand);

// The parts of Adjoint, in adjoints_of_layers.cc.
ValueOr NormalizationAdjoint(const AdjointCall& call, size_t operand);
ValueOr ProductAdjoint(const AdjointCall& call, size_t operand);
ValueOr ConvolutionAdjoint(const AdjointCall& call, size_t operand);

}  // namespace hone
