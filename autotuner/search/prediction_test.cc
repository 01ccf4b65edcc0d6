#include "autotuner/search/prediction.h"

#include <cmath>
#include <vector>

#include "autotuner/fakes.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

Ranker TrainedOn(const FakeSpace& space, double (*time)(const schedule::Trace&)) {
  Random random(1);
  ExampleGroup group;
  for (int i = 0; i < 600; ++i) {
    const schedule::Trace trace = *space.Derive({}, &random);
    group.push_back({*space.Estimate(trace), time(trace)});
  }
  return *Ranker().Refined({&group, 1});
}

TEST(PredictionTest, FollowsTheRankerFarFromTheGuessAndAlwaysAlike) {
  const FakeSpace space(5, 5);
  const Ranker ranker = TrainedOn(space, TrueTime);
  ASSERT_OK_AND_ASSIGN(const std::vector<schedule::Trace> traces, PredictSchedules(space, ranker));
  EXPECT_GT(TrueTime(space.Corner()), 3);
  EXPECT_LT(TrueTime(traces[0]), 1.2);
  EXPECT_EQ(traces.back().steps, space.Corner().steps);
  EXPECT_EQ(PredictSchedules(space, ranker)->at(0).steps, traces[0].steps);
  // The estimate cannot tell this space's schedules apart.
  EXPECT_EQ(PredictSchedules(space, Ranker())->at(0).steps, space.Corner().steps);
}

TEST(PredictionTest, ASeedReachesFurtherThanTheSearchAlone) {
  const FakeSpace space(16, 400);
  // The later each option, the faster.
  const auto time = [](const schedule::Trace& trace) {
    double product = 1;
    for (const schedule::Decision& decision : trace.decisions)
      product *= std::pow(0.999, decision.value);
    return product;
  };
  const Ranker ranker = TrainedOn(space, time);
  schedule::Choices far;
  for (int i = 0; i < 16; ++i) far[absl::StrCat("s0.d", i)] = 399;
  EXPECT_LT(time(PredictSchedules(space, ranker, {&far, 1})->at(0)),
            time(PredictSchedules(space, ranker)->at(0)) / 2);
}

}  // namespace
}  // namespace hone::autotuner
