#include "autotuner/cost_model/ranker.h"

#include <algorithm>
#include <cstddef>
#include <future>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "autotuner/cost_model/evaluation.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

using ::absl_testing::StatusIs;
using ::testing::_;
using ::testing::HasSubstr;

// The estimate is blind, and the time depends on one feature.
std::vector<ExampleGroup> Groups(int count, size_t telling_feature, uint64_t seed) {
  Random random(seed);
  std::vector<ExampleGroup> groups(count);
  for (ExampleGroup& group : groups) {
    const double unit = random.Uniform(1, 1000);
    for (int i = 0; i < 40; ++i) {
      loop::Cost cost = {.seconds = 1, .features = std::vector<float>(4)};
      for (float& feature : cost.features) feature = static_cast<float>(random.Uniform());
      group.push_back({cost, unit * (1 + cost.features[telling_feature])});
    }
  }
  return groups;
}

double Top1(const Ranker& ranker, const std::vector<ExampleGroup>& groups) {
  return Mean(*ScoreRanker(ranker, groups)).top1;
}

TEST(RankerTest, ALayerCorrectsTheOneBelowWhichStaysAsItWas) {
  ASSERT_OK_AND_ASSIGN(const Ranker first, Ranker().Refined(Groups(10, 0, 1)));
  ASSERT_OK_AND_ASSIGN(const Ranker second, first.Refined(Groups(10, 1, 2)));
  EXPECT_GT(Top1(first, Groups(20, 0, 3)), 0.95);
  EXPECT_LT(Top1(first, Groups(20, 1, 3)), 0.8);
  EXPECT_GT(Top1(second, Groups(20, 1, 3)), 0.9);
}

TEST(RankerTest, ASavedLayerScoresAlikeOnAnyThread) {
  const std::vector<ExampleGroup> groups = Groups(4, 0, 1);
  ASSERT_OK_AND_ASSIGN(const Ranker trained, Ranker().Refined(groups));
  for (const Booster::Format format : {Booster::Format::kBinary, Booster::Format::kText}) {
    EXPECT_EQ(*Ranker().Refined(groups)->SaveLayer(format), *trained.SaveLayer(format));
    ASSERT_OK_AND_ASSIGN(const Ranker loaded, Ranker().WithLayer(*trained.SaveLayer(format)));
    std::vector<std::future<absl::StatusOr<std::vector<double>>>> scores;
    for (const ExampleGroup& group : groups) {
      scores.push_back(std::async(std::launch::async, [&] { return loaded.Score(group); }));
    }
    for (size_t i = 0; i < groups.size(); ++i) EXPECT_EQ(scores[i].get(), trained.Score(groups[i]));
  }
}

TEST(RankerTest, RefusesOtherFeaturesAndOtherBytes) {
  const std::string saved = *Ranker().Refined(Groups(1, 0, 1))->SaveLayer(Booster::Format::kText);
  const std::string older = absl::StrReplaceAll(
      saved, {{absl::StrCat("version\":\"", loop::kCostFeatureVersion), "version\":\"0"}});
  EXPECT_THAT(Ranker().WithLayer(older), StatusIs(_, HasSubstr("features of version 0")));
  for (const std::string& bytes : {std::string(), std::string("{}"), saved.substr(0, 500)}) {
    EXPECT_THAT(Ranker().WithLayer(bytes), StatusIs(_, HasSubstr("damaged")));
  }
}

TEST(EvaluationTest, ARandomOrderScoresTheMeanOfAllOrders) {
  const std::vector<double> times = {3, 1, 4, 1.5, 9, 2.6, 5};
  std::vector<double> places(times.size());
  std::iota(places.begin(), places.end(), 1);
  std::vector<ExampleGroup> orders;
  do {
    ExampleGroup& group = orders.emplace_back();
    for (size_t i = 0; i < times.size(); ++i) group.push_back({{.seconds = places[i]}, times[i]});
  } while (std::ranges::next_permutation(places).found);
  const TopScores counted = Mean(*ScoreRanker(Ranker(), orders));
  const TopScores expected = ScoreRandomOrder({orders.data(), 1})[0];
  EXPECT_NEAR(counted.top1, expected.top1, 1e-9);
  EXPECT_NEAR(counted.top5, expected.top5, 1e-9);
  EXPECT_DOUBLE_EQ(ScoreRanker(Ranker(), {orders.data(), 1})->at(0).top1, 1.0 / 3);
}

TEST(EvaluationTest, CrossValidationGivesNoCreditForMemory) {
  std::vector<ExampleGroup> groups = Groups(12, 0, 1);
  EXPECT_GT(Mean(*CrossValidate(Ranker(), groups)).top1, 0.95);
  Random random(2);
  for (ExampleGroup& group : groups) {
    for (Example& example : group) example.time = random.Uniform(1, 3);
  }
  EXPECT_LT(Mean(*CrossValidate(Ranker(), groups)).top1, 0.7);
}

}  // namespace
}  // namespace hone::autotuner
