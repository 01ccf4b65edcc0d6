// Separates a quantised function's integers from the conversions at its ends.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::quantize {

enum class PartitionMode : uint8_t {
  kDisabled,
  kEnabled,
  kFullyIntegral,  // Fails unless the middle has no floats, and the ends only convert.
};

// Makes @quantize_inputs, which gives a tuple, @quantized_main, @dequantize_outputs and a @main
// that chains them. The module's @main must be dataflow, and is its only function that is kept.
absl::StatusOr<Module> PartitionConversions(Module module, PartitionMode mode);

}  // namespace hone::quantize
