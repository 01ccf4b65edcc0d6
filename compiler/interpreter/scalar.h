// The arithmetic of single elements, as expr.h defines it.
#pragma once

#include <cstdint>

#include "compiler/tensor/array.h"
#include "compiler/tensor/expr.h"

namespace hone::interpreter {

// A float of any width is in `real`; a boolean or an integer, reduced to its type, in `integer`.
struct Scalar {
  double real = 0;
  int64_t integer = 0;
};

Scalar LoadScalar(const Array& array, int64_t position);
void StoreScalar(Array& array, int64_t position, Scalar value);

Scalar CastScalar(DType from, DType to, Scalar value);
Scalar BitcastScalar(DType from, DType to, Scalar value);

// `type` is the operands'. A unary kind ignores `b`.
Scalar ApplyArithmetic(ExprKind kind, DType type, Scalar a, Scalar b);

}  // namespace hone::interpreter
