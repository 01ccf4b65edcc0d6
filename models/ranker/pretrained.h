#pragma once

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"

namespace hone {

// The ranker that ships inside the program. The first call loads it.
const absl::StatusOr<Ranker>& PretrainedRanker();

}  // namespace hone
