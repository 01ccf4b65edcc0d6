// Training and judging a ranker on surveys.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "tools/ranker/survey.h"

namespace hone::ranker {

// On every timed schedule. Refuses surveys that share a workload with `held_out`.
absl::StatusOr<autotuner::Ranker> TrainOnSurveys(std::span<const Survey> surveys,
                                                 std::span<const Survey> held_out);

// A table of the scores on the random schedules, for each network and for all: those of a random
// order, of the analytic estimate and of `ranker`.
absl::StatusOr<std::string> TabulateScores(const autotuner::Ranker& ranker,
                                           std::span<const Survey> surveys);

}  // namespace hone::ranker
