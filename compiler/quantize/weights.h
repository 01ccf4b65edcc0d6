// A layer's weights in int8.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/quantize/plan.h"

namespace hone::quantize {

struct QuantizedWeights {
  Array bytes;   // Symmetric.
  Array scales;  // float32, for each output channel, in a shape that broadcasts.
};

// `factors` are those that the data's channels are divided by, if any.
// Fails on weights that are not finite.
absl::StatusOr<QuantizedWeights> QuantizeWeights(const Function& function, ValueId layer,
                                                 const LayerAxes& axes,
                                                 std::span<const double> factors);

}  // namespace hone::quantize
