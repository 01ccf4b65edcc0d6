// Tuning and timing several models, and keeping the run in a history.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "api/run.h"
#include "api/tune.h"

namespace hone::api {

// Tunes each of `models` in turn, with the other flags.
struct BenchOptions : TuneOptions {
  std::vector<std::string> models;
  std::string libraries;
  std::string history;
  std::string commit;
};

struct BenchedNetwork {
  std::string model;
  std::string library;  // Empty unless it was kept.
  int64_t trials = 0;
  int64_t earlier_trials = 0;
  double gflop = 0;  // Of one run, by the network's definition.
  Latency latency;
};

struct BenchResult {
  int64_t run = 0;  // Its row in the history.
  std::string history;
  std::string date;
  std::string commit;

  std::string processor;
  int64_t cpus = 0;
  autotuner::MachineLimits limits;

  Target target;
  std::optional<double> time_limit_seconds;
  std::optional<int64_t> trial_limit;
  uint64_t seed = 0;

  std::vector<BenchedNetwork> networks;
};

absl::StatusOr<BenchResult> Bench(const BenchOptions& options);

}  // namespace hone::api
