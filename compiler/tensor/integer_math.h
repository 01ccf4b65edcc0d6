// Index arithmetic on plain integers. Divisors are not zero.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/tensor/expr.h"

namespace hone {

constexpr int64_t FloorModInt(int64_t a, int64_t b) {
  const int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

constexpr int64_t FloorDivInt(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

constexpr int64_t CeilDivInt(int64_t a, int64_t b) { return -FloorDivInt(-a, b); }

constexpr int64_t RoundUpInt(int64_t a, int64_t multiple) {
  return CeilDivInt(a, multiple) * multiple;
}

// Knows the operations that loop bounds are made of. The rest is left to generated code.
std::optional<int64_t> FoldIntegers(ExprKind kind, int64_t a, int64_t b);

}  // namespace hone
