#include "autotuner/cost_model/cost_model.h"

#include <cmath>
#include <filesystem>
#include <iterator>
#include <vector>

#include "support/random.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

// The estimate sees the first feature, misses the second, and the third is irrelevant.
loop::Cost RandomCost(Random& random, double size) {
  loop::Cost cost;
  for (int i = 0; i < 3; ++i) cost.features.push_back(static_cast<float>(random.Uniform()));
  cost.features.push_back(INFINITY);
  cost.seconds = size * (1 + 0.3 * cost.features[0]);
  return cost;
}

double HiddenTime(const loop::Cost& cost) { return cost.seconds * (1 + cost.features[1]); }

// The share of random pairs that the model puts in the right order.
double Accuracy(CostModel& model, Random& random) {
  std::vector<loop::Cost> costs(400);
  std::vector<const loop::Cost*> pointers;
  for (loop::Cost& cost : costs) pointers.push_back(&(cost = RandomCost(random, 0.03)));
  const absl::StatusOr<std::vector<double>> scores = model.Rank(pointers);
  EXPECT_OK(scores);
  double right = 0;
  for (size_t i = 0; i < costs.size(); i += 2) {
    right += ((*scores)[i] < (*scores)[i + 1]) == (HiddenTime(costs[i]) < HiddenTime(costs[i + 1]));
  }
  return right / 200;
}

auto CountThreads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(CostModelTest, RanksByTheEstimateUntilItHasData) {
  const loop::Cost slow = {.seconds = 2, .features = {0}};
  const loop::Cost fast = {.seconds = 1, .features = {1}};
  ASSERT_OK_AND_ASSIGN(const auto scores, MakeBoostedCostModel()->Rank({{&slow, &fast}}));
  EXPECT_GT(scores[0], scores[1]);
}

TEST(CostModelTest, WhatItLearnsInAnyUnitCarriesToAnUnseenWorkloadOnOneThread) {
  const auto threads = CountThreads();
  Random random(1);
  const auto model = MakeBoostedCostModel();
  EXPECT_LT(Accuracy(*model, random), 0.7);
  for (int workload = 0; workload < 4; ++workload) {
    const double unit = std::pow(1000, workload % 2);
    for (int i = 0; i < 50; ++i) {
      const loop::Cost cost = RandomCost(random, std::pow(10, -workload));
      model->Learn(workload, cost, unit * HiddenTime(cost) * random.Uniform(0.98, 1.02));
    }
  }
  EXPECT_GT(Accuracy(*model, random), 0.9);
  EXPECT_EQ(CountThreads(), threads);
}

}  // namespace
}  // namespace hone::autotuner
