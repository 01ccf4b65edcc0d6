// The user's records, on a made-up machine that favours a schedule which the estimate does not.
#include "autotuner/predicted_schedules.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "autotuner/neighbours.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

Workload Product(int64_t rows, int64_t width) {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(DType::kFloat32, {rows, width});
  const TensorRef w = builder.ConstantInput(DType::kFloat32, {width, width});
  builder.Output(builder.Reduce(
      ExprKind::kAdd, {rows, width}, {width},
      [&](const Indices& i, const Indices& r) { return x({i[0], r[0]}) * w({i[1], r[0]}); }));
  return Canonicalize(std::move(builder).Finish());
}

bool Prefetches(const schedule::Trace& trace) {
  return schedule::ChoicesOf(trace).at("product0.prefetch") == 1;
}

class PredictedSchedulesTest : public testing::Test {
 protected:
  // As if prefetching took three times as long.
  void Tune(const Workload& workload, const Target& target) {
    const std::string key = WorkloadKey(workload);
    ASSERT_OK(database_->AddWorkload(key, ToString(workload)));
    Record record;
    record.trace = ToString(*schedule::DeriveSchedule(workload, target));
    record.relative_time = 1;
    record.incumbent = *database_->AddRecord(key, target, record, Database::Role::kFirstGuess);
    record.outcome = Outcome::kMeasured;
    for (int i = 0; i < 40; ++i) {
      const schedule::Trace trace = *schedule::DeriveSchedule(workload, target, {}, &random_);
      record.trace = ToString(trace);
      record.relative_time = Prefetches(trace) ? 1 : 1.0 / 3;
      ASSERT_OK(database_->AddRecord(key, target, record, Database::Role::kTrial));
    }
  }

  PredictedSchedules Predict(const std::vector<const Workload*>& workloads) {
    return *PredictedSchedules::Create(Ranker(), *database_, workloads, target_);
  }
  bool PickPrefetches(const PredictedSchedules& schedules) {
    return Prefetches(schedules.Choose(unseen_, target_)->trace);
  }

  Random random_{1};
  Target target_ = {.cpu = "mine", .threads = 2, .vector_bytes = 32};
  Workload unseen_ = Product(40, 320);
  std::unique_ptr<Database> database_ = *OpenDatabase(
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name(),
      DatabaseAccess::kWrite);
};

TEST_F(PredictedSchedulesTest, RecordsOfLikeWorkloadsOnThisProcessorChangeThePick) {
  Target other = target_;
  other.cpu = "another";
  for (const int64_t rows : {24, 48, 64}) Tune(Product(rows, 256), other);
  EXPECT_EQ(Predict({&unseen_}).nearby_records(), 0);
  EXPECT_TRUE(PickPrefetches(Predict({&unseen_})));

  for (const int64_t rows : {24, 48, 64}) Tune(Product(rows, 256), target_);
  EXPECT_EQ(Predict({&unseen_}).nearby_records(), 3 * 41);
  EXPECT_FALSE(PickPrefetches(Predict({&unseen_})));
}

TEST_F(PredictedSchedulesTest, ATrainedLayerServesOnlyTheRankerThatItCorrects) {
  for (const int64_t rows : {24, 48, 64}) Tune(Product(rows, 256), target_);
  EXPECT_TRUE(PickPrefetches(Predict({})));
  ASSERT_OK_AND_ASSIGN(const auto examples,
                       ReadExamples(*database_, target_, ExampleUse::kTraining));
  ASSERT_OK(TrainUserRanker(*database_, target_, Ranker(), examples));
  EXPECT_EQ(Predict({}).model().trained_records, 3 * 41);
  EXPECT_FALSE(PickPrefetches(Predict({})));

  const Ranker newer = *Ranker().WithLayer((*database_->FindLayer(target_))->trees);
  EXPECT_TRUE(LoadUserRanker(*database_, target_, newer)->is_unusable);
}

TEST(NeighbourIndexTest, FindsTheNearestShapesAndThreadsAmongWhatItCanRead) {
  const std::vector<TunedWorkload> tuned = {{"far", ToString(Product(512, 64)), 2},
                                            {"unreadable", "hone-workload 2\n", 2},
                                            {"other threads", ToString(Product(48, 256)), 16},
                                            {"near", ToString(Product(48, 256)), 2}};
  std::vector<std::string> keys;
  for (const TunedWorkload* found : NeighbourIndex(tuned).Nearest(Product(40, 320), 2, 9)) {
    keys.push_back(found->key);
  }
  EXPECT_THAT(keys, testing::ElementsAre("near", "other threads", "far"));
}

}  // namespace
}  // namespace hone::autotuner
