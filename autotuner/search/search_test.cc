#include "autotuner/search/search.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "autotuner/cost_model/cost_model.h"
#include "autotuner/fakes.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

using ::testing::ElementsAre;

// Runs a search against exact times.
class Experiment {
 public:
  Experiment(int decisions, int options, uint64_t seed)
      : space_(decisions, options), search_(MakeGuidedSearch(space_, *model_, seed)) {
    Measure({space_.Corner(), *space_.Estimate(space_.Corner())});
  }

  // Returns how many were proposed.
  size_t Round(const ProposalRequest& request) {
    const absl::StatusOr<std::vector<Candidate>> batch = search_->Propose(request);
    EXPECT_OK(batch);
    for (const Candidate& candidate : *batch) Measure(candidate);
    return batch->size();
  }

  double best = INFINITY;
  std::vector<std::string> measured;

 private:
  void Measure(const Candidate& candidate) {
    const double time = TrueTime(candidate.trace);
    search_->Observe(candidate.trace, time, time < best);
    model_->Learn(0, candidate.cost, time);
    best = std::min(best, time);
    measured.push_back(ToString(candidate.trace));
  }

  FakeSpace space_;
  std::unique_ptr<CostModel> model_ = MakeBoostedCostModel();
  std::unique_ptr<Search> search_;
};

TEST(SearchTest, FindsTheOptimumOfAMillionSchedulesInFewTrials) {
  for (const uint64_t seed : {1, 2, 3}) {
    Experiment experiment(8, 6, seed);
    for (int round = 0; round < 30 && experiment.best > 1; ++round) experiment.Round({.count = 6});
    EXPECT_EQ(experiment.best, 1) << "seed " << seed;
  }
}

TEST(SearchTest, ProposesEveryScheduleOnceAndThenNone) {
  Experiment experiment(2, 5, 1);
  while (experiment.Round({.count = 6}) > 0) ASSERT_LE(experiment.measured.size(), 25);
  EXPECT_EQ(std::set(experiment.measured.begin(), experiment.measured.end()).size(), 25);
}

TEST(SearchTest, FinishesByMovingOneDecisionOfTheIncumbentAtATime) {
  const FakeSpace space(3, 6);
  const auto model = MakeBoostedCostModel();
  const auto search = MakeGuidedSearch(space, *model, 1);
  ASSERT_OK_AND_ASSIGN(const schedule::Trace incumbent, space.Derive({{"s0.d1", 3}}, nullptr));
  // As it comes from the database, without its options.
  ASSERT_OK_AND_ASSIGN(const schedule::Trace stored, schedule::ParseTrace(ToString(incumbent)));
  search->Observe(stored, 1, /*is_incumbent=*/true);
  ASSERT_OK_AND_ASSIGN(const auto batch, search->Propose({.count = 9, .finishing = true}));
  std::set<std::string> values;
  for (const Candidate& candidate : batch) {
    const std::vector<schedule::Decision>& decisions = candidate.trace.decisions;
    values.insert(absl::StrCat(decisions[0].value, decisions[1].value, decisions[2].value));
  }
  EXPECT_THAT(values, ElementsAre("020", "031", "040", "130"));
}

TEST(SearchTest, ProposesARivalWhateverItsRank) {
  const FakeSpace space(8, 6);
  const auto model = MakeBoostedCostModel();
  const auto search = MakeGuidedSearch(space, *model, 1);
  search->Observe(space.Corner(), 1, /*is_incumbent=*/true);
  ASSERT_OK_AND_ASSIGN(const schedule::Trace rival,
                       space.Derive({{"s0.d0", 5}, {"s0.d7", 4}}, nullptr));
  search->AddRival({rival, {.seconds = 1000, .features = std::vector<float>(16)}});
  ASSERT_OK_AND_ASSIGN(const auto batch, search->Propose({.count = 2}));
  ASSERT_EQ(batch.size(), 2);
  EXPECT_EQ(batch[0].trace.steps, rival.steps);
  search->Observe(rival, 2, /*is_incumbent=*/false);
  EXPECT_NE(search->Propose({.count = 1})->at(0).trace.steps, rival.steps);
}

TEST(SearchTest, ScoutsTheOptionThatWonInAnotherWorkload) {
  const FakeSpace space(3, 6);
  const schedule::Trace corner = space.Corner();
  OptionLedger ledger;
  for (const schedule::Decision& decision : corner.decisions) {
    for (const int64_t option : decision.options) {
      const bool wins = decision.name == "s0.d1" && option == 5;
      ledger.Add(*space.Derive({{decision.name, option}}, nullptr), corner, wins ? 0.9 : 1.3);
    }
  }
  const auto model = MakeBoostedCostModel();
  const auto search = MakeGuidedSearch(space, *model, 1, &ledger);
  search->Observe(corner, 1, /*is_incumbent=*/true);
  ASSERT_OK_AND_ASSIGN(const auto batch, search->Propose({.count = 3}));
  EXPECT_EQ(batch[0].trace.steps, space.Derive({{"s0.d1", 5}}, nullptr)->steps);
}

TEST(SearchTest, TakesAHintFromALikeWorkload) {
  schedule::Choices optimum;
  for (int i = 0; i < 8; ++i) optimum[absl::StrCat("s0.d", i)] = 1 + i % 3;
  Experiment hinted(8, 6, 1);
  Experiment alone(8, 6, 1);
  for (int round = 0; round < 2; ++round) {
    hinted.Round({.count = 6, .hints = {&optimum, 1}});
    alone.Round({.count = 6});
  }
  EXPECT_EQ(hinted.best, 1);
  EXPECT_GT(alone.best, 1);
}

TEST(SearchTest, TheSeedDecidesTheProposals) {
  const auto proposals = [](uint64_t seed) {
    Experiment experiment(8, 6, seed);
    for (int round = 0; round < 4; ++round) experiment.Round({.count = 6});
    return experiment.measured;
  };
  EXPECT_EQ(proposals(1), proposals(1));
  EXPECT_NE(proposals(1), proposals(2));
}

}  // namespace
}  // namespace hone::autotuner
