// What one run of `hone bench` measured.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "autotuner/measure/machine_limits.h"
#include "compiler/target/target.h"
#include "tools/cli/results.h"

namespace hone {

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
  MachineLimits limits;

  Target target;
  std::optional<double> time_limit_seconds;
  std::optional<int64_t> trial_limit;
  uint64_t seed = 0;

  std::vector<BenchedNetwork> networks;
};

std::string ToText(const BenchResult& result);
std::string ToJson(const BenchResult& result);

}  // namespace hone
