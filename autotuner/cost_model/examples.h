// From stored traces and their times to what a ranker learns from.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::autotuner {

struct TimedTrace {
  std::string trace;
  double time = 0;  // In a unit that is the same for the workload.
};

struct TimedWorkload {
  Workload workload;
  Target target;
  std::vector<TimedTrace> traces;
};

// A group for each workload, without the traces that no longer replay. Uses all cores.
absl::StatusOr<std::vector<ExampleGroup>> MakeExamples(std::span<const TimedWorkload> workloads);

}  // namespace hone::autotuner
