// The cost model and the user's records.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "autotuner/cost_model/evaluation.h"

namespace hone::api {

struct RankingResult {
  std::string target;
  int64_t records = 0;
  int64_t workloads = 0;
  std::vector<std::pair<std::string_view, autotuner::TopScores>>
      scores;  // Of each ranking, if evaluated.
};

// Keeps what it learns in the database.
absl::StatusOr<RankingResult> TrainCostModel(const CommonOptions& options);
absl::StatusOr<RankingResult> EvaluateCostModel(const CommonOptions& options);

}  // namespace hone::api
