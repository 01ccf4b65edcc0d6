// What a network's records say about its tuning.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "autotuner/measure/machine_limits.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/target/target.h"

namespace hone::api {

// Both are multiples of the first guess's.
struct PredictedTime {
  double predicted = 0;
  double measured = 0;
};

struct ReportedKernel {
  std::string name;
  std::string description;
  std::string workload;
  int64_t calls = 0;
  int64_t trials = 0;
  double flops = 0;
  double bytes = 0;
  // For one call. 0 if it was never timed.
  double untuned_seconds = 0;
  double tuned_seconds = 0;
  std::vector<PredictedTime> predictions;  // For a sample of the trials.
};

struct LatencyStep {
  double tuning_seconds = 0;
  double latency_seconds = 0;  // The sum over the kernels that were timed.
};

struct FailureGroup {
  int64_t count = 0;
  std::string example;
};

struct TuningReport {
  std::string model;
  Target target;
  std::optional<autotuner::Verdict> verdict;
  std::optional<autotuner::MachineLimits> limits;  // Only where the target is this machine.
  std::vector<ReportedKernel> kernels;
  std::vector<LatencyStep> progress;
  std::map<autotuner::Outcome, FailureGroup> failures;
};

// Fills in all but `model` and `limits`.
absl::StatusOr<TuningReport> ReadTuningReport(autotuner::Database& database,
                                              const passes::KernelGraph& network,
                                              const Target& target);

// A page that loads nothing else.
std::string ToHtml(const TuningReport& report);

}  // namespace hone::api
