#include "support/units.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<double> ParseSeconds(std::string_view text) {
  std::string spelled = absl::AsciiStrToLower(text);
  std::erase_if(spelled, absl::ascii_isspace);
  if (spelled.find_first_not_of("0123456789.") == std::string::npos) spelled += 's';
  absl::Duration duration;
  if (!absl::ParseDuration(spelled, &duration) || duration <= absl::ZeroDuration() ||
      duration > absl::Hours(24 * 365)) {
    return InvalidError("'", text,
                        "' is not a time such as 90s, 3m or 1h, above 0 and within a year");
  }
  return absl::ToDoubleSeconds(duration);
}

std::string FormatDuration(double seconds) {
  const int64_t whole = std::llround(std::max(seconds, 0.0));
  if (whole < 60) return absl::StrFormat("%ds", whole);
  if (whole < 3600) return absl::StrFormat("%dm%02ds", whole / 60, whole % 60);
  return absl::StrFormat("%dh%02dm", whole / 3600, whole / 60 % 60);
}

std::string FormatLatency(double seconds) {
  const double milliseconds = seconds * 1e3;
  return absl::StrFormat("%.*f ms", milliseconds < 1 ? 4 : 2, milliseconds);
}

std::string FormatBytes(int64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (amount < 1e3) return absl::StrCat(bytes, " B");
  if (amount < 1e6) return absl::StrFormat("%.1f kB", amount / 1e3);
  if (amount < 1e9) return absl::StrFormat("%.1f MB", amount / 1e6);
  return absl::StrFormat("%.2f GB", amount / 1e9);
}

std::string FormatShapes(std::span<const std::string> names,
                         std::span<const std::vector<int64_t>> shapes) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i)
    absl::StrAppend(&text, i == 0 ? "" : " ", names[i], ":[", absl::StrJoin(shapes[i], ","), "]");
  return text;
}

std::string FormatCount(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace hone
