// A short search that measures nothing, for a workload that nobody has tuned.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "autotuner/search/search_space.h"
#include "compiler/schedule/space.h"
#include "compiler/schedule/trace.h"

namespace hone::autotuner {

// What `ranker` expects to be fastest under each algorithm, the best first, and then the space's
// own guess in case the ranker errs. The search starts from the space's guesses and from `seeds`.
// It runs on the caller's thread and is bounded by count, so the same arguments give the same
// traces.
absl::StatusOr<std::vector<schedule::Trace>> PredictSchedules(
    const SearchSpace& space, const Ranker& ranker, std::span<const schedule::Choices> seeds = {});

}  // namespace hone::autotuner
