#include "compiler/quantize/channels.h"

#include <algorithm>
#include <cmath>

namespace hone::quantize {

Array Along(int64_t axis, int64_t rank, std::span<const double> values) {
  Shape shape(rank - axis, 1);
  shape[0] = std::ssize(values);
  return Array::FromFloats(DType::kFloat32, shape, values);
}

void ChannelStatistics::Add(const Array& tensor, int64_t axis) {
  const int64_t channels = tensor.shape()[axis];
  lows.resize(channels);
  highs.resize(channels);
  const auto* values = reinterpret_cast<const float*>(tensor.data());
  ForEachByChannel(tensor.shape(), axis, [&](int64_t i, int64_t channel) {
    lows[channel] = std::min<double>(lows[channel], values[i]);
    highs[channel] = std::max<double>(highs[channel], values[i]);
  });
  if (channels > 0) count += tensor.size() / channels;
}

std::vector<double> EvenOut(const ChannelStatistics& channels, const Quantization& quantization) {
  constexpr int64_t kFewestElements = 1000;
  if (channels.count < kFewestElements) return {};
  // A channel that was quiet on the samples may not stay so.
  constexpr double kLeastFactor = 1.0 / 16;
  const double below = quantization.scale * std::max(quantization.zero, 1.0);
  const double above = quantization.scale * std::max(255 - quantization.zero, 1.0);
  std::vector<double> factors;
  for (size_t c = 0; c < channels.lows.size(); ++c) {
    const double share = std::max(-channels.lows[c] / below, channels.highs[c] / above);
    factors.push_back(std::clamp(std::sqrt(share), kLeastFactor, 1.0));
  }
  return factors;
}

}  // namespace hone::quantize
