// Seeded integers that find faults: in saturation, in signs, and at the ends of an axis.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "support/random.h"

namespace hone {

// Both ends belong to it. The default is valid as a mask, a count and most indices.
struct IntegerRange {
  int64_t least = 0;
  int64_t most = 1;

  // Those of 64 bits are told apart only when they are stored.
  static constexpr IntegerRange OfType(int bits, bool is_signed) {
    if (bits == 64)
      return {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
    const int64_t count = int64_t{1} << bits;
    return is_signed ? IntegerRange{-count / 2, count / 2 - 1} : IntegerRange{0, count - 1};
  }

  // If nothing is in both, one value of this one.
  IntegerRange Within(const IntegerRange& other) const {
    return {std::clamp(other.least, least, most),
            std::clamp(std::max(other.least, other.most), least, most)};
  }

  friend bool operator==(const IntegerRange&, const IntegerRange&) = default;
};

// Mostly uniform. In a wide range that alone would never give an end, or a small value.
inline int64_t DrawInteger(const IntegerRange& range, Random& random) {
  const uint64_t span = static_cast<uint64_t>(range.most) - static_cast<uint64_t>(range.least);
  const uint64_t bits = random.Next();
  const auto value = static_cast<int64_t>(static_cast<uint64_t>(range.least) +
                                          (span + 1 == 0 ? bits : bits % (span + 1)));
  constexpr uint64_t kNarrow = 16;
  if (span < kNarrow) return value;
  const int64_t kind = random.Below(16);
  if (kind < 2) return kind == 0 ? range.least : range.most;
  if (kind >= 6) return value;
  return std::clamp(value >> random.Below(std::bit_width(span)), range.least, range.most);
}

}  // namespace hone
