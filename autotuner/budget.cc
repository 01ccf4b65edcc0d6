#include "autotuner/budget.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace hone::autotuner {

Budget::Budget(const TuneOptions& options, Clock clock)
    : options_(options), clock_(std::move(clock)), start_(clock_()) {}

int64_t Budget::TrialsLeft() const {
  return options_.trials.value_or(std::numeric_limits<int64_t>::max()) - trials_;
}

bool Budget::OutOfTime() const {
  return options_.seconds && Elapsed() + reserved_seconds_ >= *options_.seconds;
}

std::optional<TuneEnd> Budget::End() const {
  if (Stopped()) return TuneEnd::kStopped;
  if (TrialsLeft() <= 0) return TuneEnd::kTrialsSpent;
  if (OutOfTime()) return TuneEnd::kTimeSpent;
  return std::nullopt;
}

bool Budget::Interrupted() const { return Stopped() || (searching_ && OutOfTime()); }

double Budget::ShareSpent() const {
  if (End()) return 1;
  const double of_time = options_.seconds ? Elapsed() / (*options_.seconds - reserved_seconds_) : 0;
  const double of_trials =
      options_.trials ? static_cast<double>(trials_) / static_cast<double>(*options_.trials) : 0;
  return std::max(of_time, of_trials);
}

}  // namespace hone::autotuner
