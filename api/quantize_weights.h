// Writing a model's weights in 4 or 8 bits, which needs no samples.
#pragma once

#include "absl/status/statusor.h"
#include "api/quantize.h"
#include "compiler/quantize/narrow_weights.h"

namespace hone::api {

// Reads `weight_bits` and `keep_float`. An ONNX file gives a file, and a folder gives a folder.
absl::StatusOr<quantize::NarrowedLayers> QuantizeWeights(const QuantizeOptions& options);

}  // namespace hone::api
