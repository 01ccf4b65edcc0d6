#pragma once

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "compiler/target/target.h"

namespace hone::models {

// The ranker that ships inside the program. The first call loads it.
const absl::StatusOr<autotuner::Ranker>& PretrainedRanker();

// The same, except that it knows no GPU, where the analytic estimate stands alone.
absl::StatusOr<autotuner::Ranker> PretrainedRanker(const Target& target);

}  // namespace hone::models
