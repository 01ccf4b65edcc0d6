// Transcendental functions as arithmetic, because generated code calls no math library.
#pragma once

#include <span>

#include "compiler/tensor/expr.h"

namespace hone {

// True for kExp, kLog, kPow, kErf, kTanh and kSigmoid.
bool IsMathFunction(ExprKind kind);

// Writes a math function of scalar float32 or float64 operands in branch-free basic operations.
// The result shares nodes heavily: walk it only with a memo keyed by node.
Expr ExpandMathFunction(ExprKind kind, std::span<const Expr> operands);

}  // namespace hone
