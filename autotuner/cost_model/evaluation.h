// How well a ranking finds the fastest of a workload's measured schedules.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"

namespace hone::autotuner {

// The fastest schedule's time over that of the ranking's first, or of the best of its first five.
// 1 is perfect.
struct TopScores {
  double top1 = 0;
  double top5 = 0;
};

// Groups have one example or more. Each function gives a score for each group.
absl::StatusOr<std::vector<TopScores>> ScoreRanker(const Ranker& ranker,
                                                   std::span<const ExampleGroup> groups);
// The exact average over all orders.
std::vector<TopScores> ScoreRandomOrder(std::span<const ExampleGroup> groups);
// Of `base` once refined, each group by a layer that has not seen it. Needs two groups or more.
absl::StatusOr<std::vector<TopScores>> CrossValidate(const Ranker& base,
                                                     std::span<const ExampleGroup> groups);

TopScores Mean(std::span<const TopScores> scores);

}  // namespace hone::autotuner
