#include "autotuner/allocation.h"

#include <algorithm>

namespace hone::autotuner {
namespace {

// The share of its time that the first round takes off a workload that is far from the peak. This
// hope halves after kHalvingTrials and goes on fading, so that where nothing improves, trials end
// up in proportion to time.
constexpr double kFirstGain = 0.15;
constexpr double kHalvingTrials = 8;
// The peak is only the best rate that this network has shown, so even its holder may improve.
constexpr double kLeastHeadroom = 0.35;
constexpr double kLeastRival = 0.25;

// In fruitless trials: for any workload, more for each share of the network's time, and at most.
constexpr double kLeastPatience = 24;
constexpr double kPatienceOfANetwork = 2000;
constexpr double kMostPatience = 300;

double TotalSeconds(const Prospect& prospect) {
  return static_cast<double>(prospect.calls) * prospect.seconds;
}

double FlopRate(const Prospect& prospect) {
  return prospect.seconds > 0 ? prospect.flops / prospect.seconds : 0;
}

}  // namespace

bool CloseConverged(std::span<Prospect> prospects) {
  double network = 0;
  for (const Prospect& prospect : prospects) network += TotalSeconds(prospect);
  bool closed = false;
  for (Prospect& prospect : prospects) {
    if (!prospect.open) continue;
    const double patience = kLeastPatience + kPatienceOfANetwork * TotalSeconds(prospect) / network;
    prospect.open =
        static_cast<double>(prospect.fruitless_trials) < std::min(patience, kMostPatience);
    closed |= !prospect.open;
  }
  return closed;
}

std::optional<size_t> ChooseWorkload(std::span<const Prospect> prospects, bool competes) {
  double peak = 1;
  double known_costs = 0;
  double known = 0;
  for (const Prospect& prospect : prospects) {
    peak = std::max(peak, FlopRate(prospect));
    known_costs += prospect.seconds_per_trial;
    known += prospect.seconds_per_trial > 0 ? 1 : 0;
  }
  const double usual_cost = known > 0 ? known_costs / known : 1;

  std::optional<size_t> best;
  double best_rate = 0;
  double rate_in_rounds = 0;
  for (size_t i = 0; i < prospects.size(); ++i) {
    const Prospect& prospect = prospects[i];
    if (!prospect.open) continue;
    const double headroom = std::max(kLeastHeadroom, 1 - FlopRate(prospect) / peak);
    const double hope =
        kFirstGain * headroom / (1 + static_cast<double>(prospect.trials) / kHalvingTrials);
    const double gain = TotalSeconds(prospect) * (hope + prospect.recent_gain / 2);
    const double rate =
        gain / (prospect.seconds_per_trial > 0 ? prospect.seconds_per_trial : usual_cost);
    if (prospect.in_round) {
      rate_in_rounds = std::max(rate_in_rounds, rate);
    } else if (!best || rate > best_rate) {
      best = i;
      best_rate = rate;
    }
  }
  return competes && best_rate < kLeastRival * rate_in_rounds ? std::nullopt : best;
}

}  // namespace hone::autotuner
