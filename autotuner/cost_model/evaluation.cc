#include "autotuner/cost_model/evaluation.h"

#include <algorithm>
#include <cstddef>
#include <numeric>

#include "support/status.h"

namespace hone::autotuner {
namespace {

constexpr size_t kFolds = 4;

absl::StatusOr<TopScores> ScoreGroup(const Ranker& ranker, const ExampleGroup& group) {
  HONE_ASSIGN_OR_RETURN(const std::vector<double> scores, ranker.Score(group));
  std::vector<size_t> order(group.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return scores[i]; });
  const auto best_of = [&](size_t count) {
    double time = group[order[0]].time;
    for (size_t i = 0; i < std::min(count, order.size()); ++i) {
      time = std::min(time, group[order[i]].time);
    }
    return time;
  };
  const double fastest = best_of(order.size());
  return TopScores{fastest / best_of(1), fastest / best_of(5)};
}

// `times` is sorted. The best of `draws` is the first time that is among them.
double ExpectedScore(std::span<const double> times, size_t draws) {
  double score = 0;
  double none_so_far = 1;
  for (size_t i = 0; i < times.size(); ++i) {
    const double drawn =
        std::min(static_cast<double>(draws) / static_cast<double>(times.size() - i), 1.0);
    score += none_so_far * drawn * times[0] / times[i];
    none_so_far *= 1 - drawn;
  }
  return score;
}

}  // namespace

absl::StatusOr<std::vector<TopScores>> ScoreRanker(const Ranker& ranker,
                                                   std::span<const ExampleGroup> groups) {
  std::vector<TopScores> scores;
  for (const ExampleGroup& group : groups) {
    HONE_ASSIGN_OR_RETURN(scores.emplace_back(), ScoreGroup(ranker, group));
  }
  return scores;
}

std::vector<TopScores> ScoreRandomOrder(std::span<const ExampleGroup> groups) {
  std::vector<TopScores> scores;
  for (const ExampleGroup& group : groups) {
    std::vector<double> times;
    for (const Example& example : group) times.push_back(example.time);
    std::ranges::sort(times);
    scores.push_back({ExpectedScore(times, 1), ExpectedScore(times, 5)});
  }
  return scores;
}

absl::StatusOr<std::vector<TopScores>> CrossValidate(const Ranker& base,
                                                     std::span<const ExampleGroup> groups) {
  std::vector<TopScores> scores(groups.size());
  for (size_t fold = 0; fold < std::min(kFolds, groups.size()); ++fold) {
    std::vector<ExampleGroup> others;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (i % kFolds != fold) others.push_back(groups[i]);
    }
    HONE_ASSIGN_OR_RETURN(const Ranker refined, base.Refined(others));
    for (size_t i = fold; i < groups.size(); i += kFolds) {
      HONE_ASSIGN_OR_RETURN(scores[i], ScoreGroup(refined, groups[i]));
    }
  }
  return scores;
}

TopScores Mean(std::span<const TopScores> scores) {
  TopScores mean;
  for (const TopScores& score : scores) {
    mean.top1 += score.top1 / static_cast<double>(scores.size());
    mean.top5 += score.top5 / static_cast<double>(scores.size());
  }
  return mean;
}

}  // namespace hone::autotuner
