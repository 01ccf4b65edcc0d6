// A transposed convolution, written as an ordinary one so that it is scheduled as well as one.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"

namespace hone::frontend {

// Along one spatial axis, tap t of input i adds to output i * stride + t * dilation - first.
struct TransposedAxis {
  int64_t stride;
  int64_t dilation;
  int64_t first;
  Size outputs;
};

// Puts step - 1 zeros after each element along `axis`.
ValueOr SpreadWithZeros(NetworkWriter& writer, const TypedValue& x, int64_t axis, int64_t step);

// `x` is [batch, channels, spatial...] and `weights` [channels, outputs of a group, taps...], with
// one to three spatial axes. `groups` divides the channels.
ValueOr TransposedConvolution(NetworkWriter& writer, const TypedValue& x, const TypedValue& weights,
                              int64_t groups, const std::vector<TransposedAxis>& axes);

}  // namespace hone::frontend
