// How many trials the tuner's search needs, beside random search.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "autotuner/database/database.h"
#include "rpc/worker/device.h"
#include "tools/ranker/survey.h"

namespace hone::ranker {

// A table of the trials that it takes to come within 5% of a workload's best known schedule, which
// is the faster of the best in `tuned` and the best of its survey. The tuner's search runs for
// real, from `pretrained` alone, once for each seed. Random search is the survey in random order.
absl::StatusOr<std::string> TabulateTrials(std::span<const Survey> surveys,
                                           autotuner::Database& tuned,
                                           const autotuner::Ranker& pretrained, rpc::Device& device,
                                           int seeds);

}  // namespace hone::ranker
