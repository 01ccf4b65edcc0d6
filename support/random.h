// Seeded random numbers that are the same on every machine and standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace hone {

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  // In [0, bound), for a positive bound.
  int64_t Below(int64_t bound) {
    return static_cast<int64_t>(Next() % static_cast<uint64_t>(bound));
  }

  // In [low, high).
  double Uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(Next() >> 11U) * 0x1p-53;
  }

  bool Chance(double probability) { return Uniform() < probability; }

  template <typename Items>
  auto Pick(const Items& items) {
    return *std::next(std::begin(items), static_cast<std::ptrdiff_t>(Next() % std::size(items)));
  }

 private:
  uint64_t state_;
};

}  // namespace hone
