#include "compiler/quantize/histogram.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace hone::quantize {
namespace {

constexpr int kMiddleBin = Histogram::kBins / 2;
constexpr int kLevels = 256;
// Keeps every scale a normal float32.
constexpr double kLeastLimit = 0x1p-100;

// The bins from `first` up to `end`.
struct Window {
  int first = 0;
  int end = Histogram::kBins;
};

int64_t Count(const Histogram& histogram, int first, int end) {
  return std::accumulate(histogram.bins.begin() + first, histogram.bins.begin() + end, int64_t{0});
}

Window ByPercentile(const Histogram& histogram, double percentile) {
  const auto total = static_cast<double>(Count(histogram, 0, Histogram::kBins) + histogram.zeros);
  const auto allowed = static_cast<int64_t>(total * (100 - percentile) / 100);
  Window window;
  for (int64_t cut = 0;
       window.first < kMiddleBin && (cut += histogram.bins[window.first]) <= allowed;)
    ++window.first;
  for (int64_t cut = 0;
       window.end > kMiddleBin && (cut += histogram.bins[window.end - 1]) <= allowed;)
    --window.end;
  return window;
}

// Kullback and Leibler's, from the values clamped to the window, to the values within it when each
// level spreads its own evenly.
double Divergence(const Histogram& histogram, Window window) {
  const std::span<const int64_t> inside(&histogram.bins[window.first], window.end - window.first);
  std::vector<double> clamped(inside.begin(), inside.end());
  clamped.front() += static_cast<double>(Count(histogram, 0, window.first));
  clamped.back() += static_cast<double>(Count(histogram, window.end, Histogram::kBins));
  const double total = std::accumulate(clamped.begin(), clamped.end(), 0.0);
  const auto kept = static_cast<double>(Count(histogram, window.first, window.end));
  double divergence = 0;
  for (size_t level = 0; level < kLevels; ++level) {
    const size_t first = level * inside.size() / kLevels;
    const size_t end = (level + 1) * inside.size() / kLevels;
    double count = 0;
    double used = 0;
    for (size_t bin = first; bin < end; ++bin) {
      count += static_cast<double>(inside[bin]);
      used += clamped[bin] > 0 ? 1 : 0;
    }
    for (size_t bin = first; bin < end; ++bin) {
      if (clamped[bin] == 0) continue;
      if (count == 0) return std::numeric_limits<double>::infinity();
      divergence += clamped[bin] / total * std::log(clamped[bin] / total / (count / used / kept));
    }
  }
  return divergence;
}

// Tries each bound on the magnitude that leaves two bins or more to a level.
Window ByEntropy(const Histogram& histogram) {
  const Window whole = ByPercentile(histogram, 100);
  Window best = whole;
  double least = std::numeric_limits<double>::infinity();
  for (int bound = kMiddleBin; bound > 0; bound -= 4) {
    const Window window = {std::max(whole.first, kMiddleBin - bound),
                           std::min(whole.end, kMiddleBin + bound)};
    if (window.end - window.first < 2 * kLevels) break;
    if (const double divergence = Divergence(histogram, window); divergence < least) {
      least = divergence;
      best = window;
    }
  }
  return best;
}

}  // namespace

bool Histogram::Add(std::span<const float> values) {
  float least = 0;
  float most = 0;
  bool is_finite = true;
  for (const float value : values) {
    is_finite &= std::isfinite(value);
    least = std::min(least, value);
    most = std::max(most, value);
  }
  if (!is_finite) return false;
  low = std::min<double>(low, least);
  high = std::max<double>(high, most);
  for (limit = std::max(limit, kLeastLimit); limit <= std::max(-low, high); limit *= 2) {
    std::vector<int64_t> merged(kBins);
    for (int bin = 0; bin < kBins; ++bin) merged[(kMiddleBin + bin) / 2] += bins[bin];
    bins = std::move(merged);
  }
  const double bins_in_unit = kMiddleBin / limit;
  for (const float value : values) {
    if (value == 0) {
      ++zeros;
    } else {
      ++bins[kMiddleBin + static_cast<int>(std::floor(value * bins_in_unit))];
    }
  }
  return true;
}

Quantization ChooseQuantization(const Histogram& histogram, const Calibration& calibration) {
  Window window;
  if (calibration.method == Calibration::Method::kEntropy) window = ByEntropy(histogram);
  if (calibration.method == Calibration::Method::kPercentile) {
    window = ByPercentile(histogram, calibration.percentile);
  }
  // A tensor that is nearly all zeros keeps its few values.
  if (window.first == window.end) window = {};
  const double width = histogram.limit / kMiddleBin;
  const double low = std::max(histogram.low, (window.first - kMiddleBin) * width);
  const double high = std::min(histogram.high, (window.end - kMiddleBin) * width);
  if (high - low < kLeastLimit) return {};
  const double scale = static_cast<float>((high - low) / (kLevels - 1));
  return {.scale = scale, .zero = std::nearbyint(std::abs(low) / scale)};
}

}  // namespace hone::quantize
