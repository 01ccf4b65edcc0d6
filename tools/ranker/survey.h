// A workload on one target with many of its schedules timed, and the files that hold such surveys.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "autotuner/cost_model/examples.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::ranker {

struct Survey {
  std::string network;
  int64_t calls = 0;  // In that network.
  Workload workload;
  // Unlike a record's platform, this keeps the caches, so features come out alike on any machine.
  Target target;
  bool weights_in_l3 = false;

  // These are empty in a plan. Times are multiples of the reference's.
  std::string reference;  // The trace that every trial was paired with.
  double reference_seconds = 0;
  std::vector<autotuner::TimedTrace> random;  // Each decision drawn uniformly.
  std::vector<autotuner::TimedTrace> guided;  // What the tuner's search proposed.

  // The same for a plan's entry and its result.
  std::string Identity() const;
};

// A survey is a line of JSON.
absl::StatusOr<std::vector<Survey>> ReadSurveys(const std::string& path);
absl::Status AppendSurvey(const std::string& path, const Survey& survey);

}  // namespace hone::ranker
