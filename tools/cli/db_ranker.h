// `hone db train` and `hone db evaluate`: the cost model and the user's records.
#pragma once

#include "absl/status/status.h"
#include "tools/cli/options.h"

namespace hone {

absl::Status TrainCostModel(const DbCommand& command);
absl::Status EvaluateCostModel(const DbCommand& command);

}  // namespace hone
