// Division that rounds the way index arithmetic needs. Divisors are not zero.
#pragma once

#include <cstdint>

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

}  // namespace hone
