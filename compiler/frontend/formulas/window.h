// Kernels that slide over the spatial axes of [batch, channels, spatial...].
#pragma once

#include <string_view>

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

struct SlidingWindow {
  Sizes input;
  Ints kernel;
  Ints strides;
  Ints dilations;
  Sizes pads;  // Those before, then those after.

  int64_t rank() const { return std::ssize(input); }
  int64_t Span(int64_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  // How many whole windows fit along each axis.
  Sizes Outputs() const;
  Attributes ToAttributes() const {
    return {{"strides", strides}, {"dilation", dilations}, {"padding", pads}};
  }

  // That it has one to three axes, and sound numbers for each. The messages use ONNX's names.
  absl::Status Check() const;
  // Pads so that each axis gives ceil(input / stride) outputs. An odd element goes after, or else
  // before.
  void PadToKeepSize(bool pads_more_before = false);

  // [taps, axes]: where each tap of the first window lies in the input.
  Term TapOffsets(NetworkWriter& writer) const;
  // [windows, taps, axes]: the same for all windows.
  Term TapCoordinates(NetworkWriter& writer, const Sizes& outputs) const;
};

// That there are `length` values, from `least` to 2^31 - 1.
absl::Status CheckWindowList(std::string_view name, const Ints& values, int64_t length,
                             int64_t least);

// These take a window that has passed its check. The weights are [outputs, inputs of a group,
// taps...].
Term Convolve(const Term& x, const Term& weights, const SlidingWindow& window, int64_t groups);
Term PoolMaxima(const Term& x, const SlidingWindow& window, bool rounds_up = false);
Term PoolAverages(const Term& x, const SlidingWindow& window, bool rounds_up = false,
                  bool counts_padding = false);
Term PoolSums(const Term& x, SlidingWindow window, bool rounds_up);

// The place within its plane of each window's first maximum, as [planes, windows].
Term PlacesOfMaxima(const Term& x, const SlidingWindow& window, const Term& maxima,
                    bool is_column_major = false);

// Adds each column of [batch, channels * taps, windows] onto its window of an image of zeros.
Term FoldColumns(const Term& columns, const SlidingWindow& window);

}  // namespace hone::frontend
