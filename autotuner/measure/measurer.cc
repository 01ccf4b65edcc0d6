#include "autotuner/measure/measurer.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

namespace hone::autotuner {

void PairedTimes::Append(const PairedTimes& more) {
  candidate.insert(candidate.end(), more.candidate.begin(), more.candidate.end());
  incumbent.insert(incumbent.end(), more.incumbent.begin(), more.incumbent.end());
}

double PairedTimes::RatioQuantile(double quantile) const {
  std::vector<double> ratios;
  for (size_t i = 0; i < candidate.size(); ++i) ratios.push_back(candidate[i] / incumbent[i]);
  return Quantile(std::move(ratios), quantile);
}

double Quantile(std::vector<double> values, double quantile) {
  std::ranges::sort(values);
  const double position = quantile * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - static_cast<double>(below));
}

}  // namespace hone::autotuner
