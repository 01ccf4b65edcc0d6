// Calibrating a model, and writing it in int8.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "compiler/quantize/histogram.h"
#include "compiler/quantize/partition.h"
#include "compiler/quantize/quantizer.h"

namespace hone::api {

struct QuantizeOptions : CommonOptions {
  std::string samples;
  std::string profile;
  std::string saved_profile;
  quantize::Calibration calibration;
  std::vector<std::string> keep_float;
  quantize::PartitionMode partition = quantize::PartitionMode::kDisabled;
  int weight_bits = 0;  // For QuantizeWeights.
};

struct QuantizeResult {
  int64_t samples = 0;
  int64_t layers = 0;
  int64_t quantized_layers = 0;
  std::vector<std::string> float_layers;  // Those that `keep_float` matched.
  quantize::QuantizationErrors errors;
};

absl::StatusOr<QuantizeResult> Quantize(const QuantizeOptions& options);

}  // namespace hone::api
