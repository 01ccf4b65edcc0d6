// The shipped trees must suit today's features. If this fails, run models/ranker/regenerate.
#include "models/ranker/pretrained.h"

#include <vector>

#include "autotuner/cost_model/evaluation.h"
#include "autotuner/cost_model/examples.h"
#include "support/testing.h"
#include "tools/ranker/scores.h"
#include "tools/ranker/survey.h"

namespace hone::ranker {
namespace {

using ::absl_testing::StatusIs;
using ::testing::_;
using ::testing::HasSubstr;

constexpr const char* kHeldOut = "tools/ranker/held_out.jsonl";

TEST(PretrainedRankerTest, BeatsTheEstimateOnMeasurementsThatItHasNotSeen) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Survey> surveys, ReadSurveys(kHeldOut));
  std::vector<autotuner::TimedWorkload> workloads;
  for (const Survey& survey : surveys) {
    workloads.push_back({survey.workload, survey.target, survey.random});
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<autotuner::ExampleGroup> groups,
                       autotuner::MakeExamples(workloads));
  ASSERT_GT(autotuner::CountExamples(groups), 17'000);
  ASSERT_OK_AND_ASSIGN(const autotuner::Ranker pretrained, models::PretrainedRanker());
  const autotuner::TopScores ranked = autotuner::Mean(*autotuner::ScoreRanker(pretrained, groups));
  EXPECT_GT(ranked.top1,
            autotuner::Mean(*autotuner::ScoreRanker(autotuner::Ranker(), groups)).top1);
  EXPECT_GT(ranked.top1, 0.92);
  EXPECT_GT(ranked.top5, 0.97);
}

TEST(PretrainedRankerTest, TrainingRefusesAHeldOutWorkload) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Survey> surveys, ReadSurveys(kHeldOut));
  EXPECT_THAT(TrainOnSurveys(surveys, {&surveys.back(), 1}), StatusIs(_, HasSubstr("held out")));
}

}  // namespace
}  // namespace hone::ranker
