// What each channel of a tensor holds on the samples.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/quantize/histogram.h"
#include "compiler/tensor/array.h"

namespace hone::quantize {

// Calls visit(position, channel) for the elements of a row-major array, in order.
template <typename Visit>
void ForEachByChannel(const Shape& shape, int64_t axis, Visit visit) {
  const int64_t run = ElementCount(std::span(shape).subspan(axis + 1));
  for (int64_t i = 0, size = ElementCount(shape); i < size;) {
    for (int64_t channel = 0; channel < shape[axis]; ++channel) {
      for (const int64_t end = i + run; i < end; ++i) visit(i, channel);
    }
  }
}

// A float32 vector that broadcasts along `axis` of a tensor of this rank.
Array Along(int64_t axis, int64_t rank, std::span<const double> values);

struct ChannelStatistics {
  // Of float32s, along `axis`. Its size is the same each time.
  void Add(const Array& tensor, int64_t axis);

  // They enclose 0.
  std::vector<double> lows;
  std::vector<double> highs;
  int64_t count = 0;  // Of each channel's elements.
};

// A few channels of a transformer are far larger than the rest, which one scale would leave only a
// step or two. So a small channel is divided by a factor below 1 before it is rounded, and its
// weights are multiplied by that. The factor is the root of the channel's share of the range, which
// splits the loss of precision between the two, as SmoothQuant does (Xiao et al., 2023).
// Empty if the samples gave a channel too few elements to show its range.
std::vector<double> EvenOut(const ChannelStatistics& channels, const Quantization& quantization);

}  // namespace hone::quantize
