// A layer's weights in int8.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/quantize/channels.h"
#include "compiler/quantize/plan.h"

namespace hone {

// The float32 arrays have an element for each output channel, in a shape that broadcasts.
struct QuantizedWeights {
  Array bytes;  // Symmetric.
  Array scales;
  // To add to the result, so that rounding the weights leaves its mean as it was. May be empty.
  Array correction;
};

// `factors` are those that the data's channels are divided by, if any. `data` may be empty.
// Fails on weights that are not finite.
absl::StatusOr<QuantizedWeights> QuantizeWeights(const Function& function, ValueId layer, const LayerAxes& axes,
                                                 const ChannelStatistics& data, std::span<const double> factors);

}  // namespace hone
