// Quantities as people type and read them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace hone {

// A positive time such as "90s", "3m" or "1h30m". A bare number counts seconds.
absl::StatusOr<double> ParseSeconds(std::string_view text);

std::string FormatDuration(double seconds);  // "42s", "2m05s", "1h00m".
std::string FormatLatency(double seconds);   // "7.34 ms".
std::string FormatBytes(int64_t bytes);      // "46.7 MB".
// As --input-shapes takes them.
std::string FormatShapes(std::span<const std::string> names,
                         std::span<const std::vector<int64_t>> shapes);
// "1 trial", "2 trials".
std::string FormatCount(int64_t count, std::string_view noun);

}  // namespace hone
