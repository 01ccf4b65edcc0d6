// Transcendental functions as arithmetic, because generated code calls no math library.
//
// Bounds on the relative error, whether or not kFma is fused:
//
//                float32    float64
//   exp          2e-7       4e-16
//   sigmoid      3e-7       6e-16
//   tanh, erf    6e-7       6e-16
//   log          2e-7       4e-16
//   pow(x, y)    7e-8       4e-16 * (1 + |y log x|)
//
// Infinities, NaN and the special cases of pow are as in C, and tanh, erf and sigmoid never leave
// their ranges. A result below twice the smallest normal number may be 0.
#pragma once

#include <span>

#include "compiler/tensor/expr.h"

namespace hone::codegen {

// True for kExp, kLog, kPow, kErf, kTanh and kSigmoid.
bool IsMathFunction(ExprKind kind);

// Writes a math function of scalar float32 or float64 operands in branch-free basic operations,
// which must not be reassociated. The result shares nodes heavily: walk it only with a memo keyed
// by node.
Expr ExpandMathFunction(ExprKind kind, std::span<const Expr> operands);

}  // namespace hone::codegen
