// The values that a tensor takes on samples, and the range to quantise it to.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hone::quantize {

// Its bins cut [-limit, limit) evenly. The limit is a power of two that grows to fit, so the order
// of the samples does not matter.
struct Histogram {
  static constexpr int kBins = 4096;

  // False, with nothing added, if a value is not finite.
  bool Add(std::span<const float> values);

  double limit = 0;
  // They enclose 0, which must have a step of its own.
  double low = 0;
  double high = 0;
  int64_t zeros = 0;  // They are in no bin, since they never err.
  std::vector<int64_t> bins = std::vector<int64_t>(kBins);
};

struct Calibration {
  enum class Method : uint8_t { kMinMax, kPercentile, kEntropy };

  Method method = Method::kMinMax;
  double percentile = 99.999;  // Of the values that each end of the range keeps.
};

// real = scale * (uint8 - zero).
struct Quantization {
  double scale = 1;
  double zero = 0;
};

Quantization ChooseQuantization(const Histogram& histogram, const Calibration& calibration);

}  // namespace hone::quantize
