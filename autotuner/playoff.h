// Tries finalists in the running network, and keeps those that make the whole of it faster.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "autotuner/budget.h"
#include "autotuner/network_judge.h"
#include "autotuner/workload_tuner.h"

namespace hone::autotuner {

struct PlayoffPlan {
  // The most that it builds and times. The first is for keeping rows on their cores, and heats of
  // finalists need one more than their number.
  int networks = 0;
  Effort effort;
  double deadline = 0;  // On the budget's clock. It begins nothing that it expects to end later.
};

absl::Status RunPlayoff(std::span<WorkloadTuner> workloads, NetworkJudge& judge,
                        const Budget& budget, const PlayoffPlan& plan);

}  // namespace hone::autotuner
