// What a tuning run is asked for, and what it reports.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "autotuner/database/record.h"

namespace hone::autotuner {

enum class TunePhase : uint8_t {
  kStarting,  // Guessing schedules, reading earlier records and timing each workload once.
  kSearching,
  kComparing,  // Timing the whole network: with finalists, and then tuned against untuned.
};

struct TuneProgress {
  TunePhase phase = TunePhase::kStarting;
  double elapsed_seconds = 0;
  int64_t trials = 0;  // In this run, failed ones included.
  int64_t failed_trials = 0;
  // The network's latency as the sum of its kernels' own times. 0 while starting.
  double untuned_estimate_seconds = 0;
  double tuned_estimate_seconds = 0;
};

struct Shard {
  int number = 1;  // From 1.
  int count = 1;
};

struct TuneOptions {
  // Tuning ends at the first of these limits, or when nothing more is to gain. The time covers the
  // final comparison. Guessing schedules and that comparison happen however short it is.
  std::optional<double> seconds;
  std::optional<int64_t> trials;
  uint64_t seed = 0;
  bool only_missing = false;  // Spends no trials on a workload whose record applies.
  bool stop_early = true;  // Leaves a workload alone once many trials in a row have gained nothing.
  // Leaves the other workloads alone, and so gives no verdict.
  std::optional<Shard> shard;
  // Called several times a second, by one thread at a time, and never while a kernel is being timed
  // on this machine.
  std::function<void(const TuneProgress&)> on_progress;
  // Once this is true, Tune returns soon, without the final comparison. A signal handler may set
  // it.
  const std::atomic<bool>* stop = nullptr;
};

enum class TuneEnd : uint8_t { kTimeSpent, kTrialsSpent, kExhausted, kConverged, kStopped };

struct WorkloadSummary {
  int64_t calls = 0;
  int64_t trials = 0;
  // For one call. 0 if it was never timed.
  double untuned_seconds = 0;
  double tuned_seconds = 0;
};

struct TuneSummary {
  TuneEnd end = TuneEnd::kExhausted;
  double elapsed_seconds = 0;
  int64_t trials = 0;                      // In this run, failed ones included.
  int64_t earlier_trials = 0;              // Found in the database.
  std::map<Outcome, int64_t> failures;     // In this run.
  std::vector<WorkloadSummary> workloads;  // In the network's order. A shard has only its own.
  // The latency before and after. Absent for a shard, or if tuning was stopped.
  std::optional<Verdict> verdict;
  std::vector<std::string> warnings;  // For the user to see.
};

}  // namespace hone::autotuner
