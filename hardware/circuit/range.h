// The integers that a wire may carry. They decide its width.
#pragma once

#include <algorithm>

#include "absl/numeric/int128.h"
#include "compiler/tensor/array.h"

namespace hone::hardware {

using Wide = absl::int128;

struct Range {
  Wide low = 0;
  Wide high = 0;

  static Range Unsigned(int bits) { return {0, (Wide(1) << bits) - 1}; }
  static Range Signed(int bits) { return {-(Wide(1) << (bits - 1)), (Wide(1) << (bits - 1)) - 1}; }
  static Range Of(DType type) {
    const int bits = type == DType::kBool ? 1 : 8 * static_cast<int>(ByteWidth(type));
    return IsSigned(type) ? Signed(bits) : Unsigned(bits);
  }

  bool HasSign() const { return low < 0; }
  bool Contains(const Range& other) const { return low <= other.low && other.high <= high; }
  Range Hull(const Range& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  int SignedBits() const {
    int bits = 1;
    for (Wide rest = std::max(high, -1 - low); rest > 0; rest >>= 1) ++bits;
    return bits;
  }
  // Two's complement only where it can be negative.
  int Bits() const { return HasSign() ? SignedBits() : std::max(SignedBits() - 1, 1); }
};

// The number that a bit pattern of this type stands for.
inline Wide ValueOf(DType type, int64_t bits) {
  return type == DType::kUInt64 ? Wide(static_cast<uint64_t>(bits)) : Wide(bits);
}

inline int AddressBits(int64_t words) { return Range{0, words - 1}.Bits(); }

}  // namespace hone::hardware
