// Chooses the workloads and targets to survey.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/ranker/survey.h"

namespace hone::ranker {

// Every distinct workload of the models, on this machine with all its threads.
absl::StatusOr<std::vector<Survey>> PlanHeldOut(std::span<const std::string> models);

// A seeded choice from each model, spread over the vector widths and thread counts that this
// machine can run, and in an order of which any start is as varied as the whole. No workload of
// `held_out` is among them, on any target. A model whose name ends in _bf16 is for that precision,
// and is left out on a CPU without it.
absl::StatusOr<std::vector<Survey>> PlanTraining(std::span<const std::string> models,
                                                 std::span<const Survey> held_out);

}  // namespace hone::ranker
