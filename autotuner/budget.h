#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "autotuner/tuning.h"

namespace hone::autotuner {

// What is left of a run's time and trials.
class Budget {
 public:
  // Seconds since any fixed moment.
  using Clock = std::function<double()>;

  // Starts counting. Borrows `options`.
  Budget(const TuneOptions& options, Clock clock);

  double Elapsed() const { return clock_() - start_; }

  // Ends the search this long before the time is spent.
  void Reserve(double seconds) { reserved_seconds_ = seconds; }
  // From now on only the stop flag interrupts.
  void EndSearch() { searching_ = false; }

  // A trial counts from its start, so that several at once keep to the limit.
  void CountTrial() { ++trials_; }
  void RefundTrial() { --trials_; }
  int64_t trials() const { return trials_; }
  int64_t TrialsLeft() const;

  // Why the search must end now, if it must.
  std::optional<TuneEnd> End() const;
  // Whether work in progress should be dropped.
  bool Interrupted() const;
  bool Stopped() const { return options_.stop != nullptr && *options_.stop; }
  // The share of the search that is over, by the nearer limit.
  double ShareSpent() const;

 private:
  bool OutOfTime() const;

  const TuneOptions& options_;
  Clock clock_;
  double start_;
  double reserved_seconds_ = 0;
  bool searching_ = true;
  int64_t trials_ = 0;
};

}  // namespace hone::autotuner
