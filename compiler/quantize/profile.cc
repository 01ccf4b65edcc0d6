#include "compiler/quantize/profile.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/escaping.h"
#include "support/status.h"

namespace hone::quantize {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "hone-calibration";
constexpr int kVersion = 1;

bool IsSound(const Histogram& histogram) {
  // So that their sum fits 64 bits.
  const auto is_count = [](int64_t count) { return count >= 0 && count < int64_t{1} << 50U; };
  return histogram.bins.size() == Histogram::kBins && is_count(histogram.zeros) &&
         std::ranges::all_of(histogram.bins, is_count) && histogram.low <= 0 &&
         histogram.high >= 0 &&
         std::max(-histogram.low, histogram.high) <=
             std::min<double>(histogram.limit, std::numeric_limits<float>::max());
}

bool IsSound(const ChannelStatistics& channels) {
  return channels.lows.size() == channels.highs.size() &&
         std::ranges::all_of(channels.highs, [](double high) { return high >= 0; });
}

absl::StatusOr<CalibrationProfile> Read(const Json& json) {
  if (!json.is_object() || json.value("format", "") != kFormat) {
    return InvalidError("it is no profile of 'hone quantize --save-profile'");
  }
  if (const int version = json.at("version"); version != kVersion) {
    return UnsupportedError("it has version ", version, ", and this hone reads ", kVersion);
  }
  CalibrationProfile profile{.samples = json.at("samples")};
  for (const auto& [escaped, entry] : json.at("tensors").items()) {
    Histogram histogram{entry.at("limit"), entry.at("low"), entry.at("high"), entry.at("zeros"),
                        entry.at("bins")};
    const Json& of = entry.at("channels");
    ChannelStatistics channels{of.at("lows"), of.at("highs"), of.at("count")};
    std::string name;
    if (!IsSound(histogram) || !IsSound(channels) || !absl::CUnescape(escaped, &name)) {
      return InvalidError("its entry for '", escaped, "' is damaged");
    }
    profile.tensors[name] = {std::move(histogram), std::move(channels)};
  }
  return profile;
}

}  // namespace

// Names are escaped as in C, because a model's need not be UTF-8.
std::string ToString(const CalibrationProfile& profile) {
  Json tensors = Json::object();
  for (const auto& [name, tensor] : profile.tensors) {
    const auto& [histogram, channels] = tensor;
    const Json by_channel = {
        {"lows", channels.lows}, {"highs", channels.highs}, {"count", channels.count}};
    tensors[absl::CEscape(name)] = {{"limit", histogram.limit}, {"low", histogram.low},
                                    {"high", histogram.high},   {"zeros", histogram.zeros},
                                    {"bins", histogram.bins},   {"channels", by_channel}};
  }
  const Json json = {{"format", kFormat},
                     {"version", kVersion},
                     {"samples", profile.samples},
                     {"tensors", std::move(tensors)}};
  return json.dump() + "\n";
}

absl::StatusOr<CalibrationProfile> ParseCalibrationProfile(std::string_view text) {
  try {
    return Read(Json::parse(text));
  } catch (const Json::exception& error) {
    return InvalidError("it is no whole profile: ", error.what());
  }
}

}  // namespace hone::quantize
