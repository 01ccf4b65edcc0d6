// What calibration found, as a file that can stand in for the samples.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/quantize/channels.h"
#include "compiler/quantize/histogram.h"

namespace hone::quantize {

struct TensorProfile {
  Histogram histogram;
  ChannelStatistics channels;  // Empty unless they are to be evened out.
};

struct CalibrationProfile {
  int64_t samples = 0;
  std::map<std::string, TensorProfile> tensors;  // By their names in the plan.
};

// JSON, with a version.
std::string ToString(const CalibrationProfile& profile);
absl::StatusOr<CalibrationProfile> ParseCalibrationProfile(std::string_view text);

}  // namespace hone::quantize
