// The real search, compiler, worker and database, on a small network.
#include "autotuner/tune.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "autotuner/database/recorded_schedules.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "rpc/worker/worker_process.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int64_t kRows = 13;
constexpr int64_t kWidth = 40;

Workload DenseLayer(int64_t rows, int64_t width) {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(DType::kFloat32, {rows, width});
  const TensorRef w = builder.ConstantInput(DType::kFloat32, {width, width});
  builder.Output(builder.Reduce(
      ExprKind::kAdd, {rows, width}, {width},
      [&](const Indices& i, const Indices& r) { return x({i[0], r[0]}) * w({i[1], r[0]}); }));
  return Canonicalize(std::move(builder).Finish());
}

// Two dense layers of one shape, with weights drawn from `seed`.
passes::KernelGraph TwoLayers(uint64_t seed) {
  passes::KernelGraph network;
  network.workloads = {DenseLayer(kRows, kWidth)};
  network.inputs = network.outputs = {{DType::kFloat32, {kRows, kWidth}}};
  network.intermediate_bytes = {kRows * kWidth * 4};
  const std::vector<passes::Location> places = {{passes::StorageKind::kInput},
                                                {passes::StorageKind::kIntermediate},
                                                {passes::StorageKind::kOutput}};
  Random random(seed);
  for (int layer = 0; layer < 2; ++layer) {
    network.constants.push_back(RandomArray(DType::kFloat32, {kWidth, kWidth}, random));
    passes::WorkloadCall& call = network.calls.emplace_back();
    call.inputs = {places[layer], {passes::StorageKind::kConstant, layer}};
    call.outputs = {places[layer + 1]};
    call.description = "dense";
  }
  return network;
}

class TuneTest : public testing::Test {
 protected:
  absl::StatusOr<TuneSummary> Run(const Target& target, int64_t trials) {
    rpc::WorkerProcess worker({"autotuner/measure/test_worker"});
    return Tune(network_, target, Ranker(), *database_, worker, {.trials = trials});
  }

  void Add(const std::string& trace, Database::Role role) {
    Record record;
    record.trace = trace;
    ASSERT_OK(database_->AddWorkload(key_, ""));
    ASSERT_OK(database_->AddRecord(key_, target_, record, role));
  }

  driver::ChosenSchedule Chosen() {
    return *RecordedSchedules::Load(*database_, network_, target_)
                ->Choose(network_.workloads[0], target_);
  }

  passes::KernelGraph network_ = TwoLayers(1);
  std::string key_ = WorkloadKey(network_.workloads[0]);
  Target target_ = *codegen::ResolveTarget("host", 2);
  std::unique_ptr<Database> database_ = *OpenDatabase(
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name(),
      DatabaseAccess::kWrite);
};

TEST_F(TuneTest, ItsRecordsServeTheSameNetworkWithOtherWeights) {
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary, Run(target_, 12));
  EXPECT_EQ(summary.trials, 12);
  EXPECT_THAT(summary.failures, IsEmpty());
  EXPECT_THAT(summary.warnings, IsEmpty());
  ASSERT_TRUE(summary.verdict);
  EXPECT_GT(summary.verdict->untuned_seconds, 0);

  ASSERT_OK_AND_ASSIGN(const auto schedules,
                       RecordedSchedules::Load(*database_, TwoLayers(2), target_));
  EXPECT_THAT(schedules.misses(), ElementsAre(std::nullopt));
  EXPECT_TRUE(schedules.verdict());

  ASSERT_OK_AND_ASSIGN(const TuneSummary resumed, Run(target_, 1));
  EXPECT_EQ(resumed.earlier_trials, 12);
}

TEST_F(TuneTest, SchedulesObeyTheVerdict) {
  ASSERT_OK_AND_ASSIGN(const schedule::Trace best,
                       schedule::GuessSchedule(network_.workloads[0], target_));
  Add(ToString(schedule::Trace()), Database::Role::kFirstGuess);
  Add(ToString(best), Database::Role::kBest);
  EXPECT_EQ(Chosen().trace.steps, best.steps);
  ASSERT_OK(database_->SetVerdict(NetworkKey(network_), target_, {.use_tuned = false}));
  EXPECT_THAT(Chosen().trace.steps, IsEmpty());
  EXPECT_EQ(Chosen().origin, driver::ScheduleOrigin::kRecord);
}

TEST_F(TuneTest, RecordsAndVerdictsOutlivePruningUnlessTheyNeedDenseWeights) {
  Workload& workload = network_.workloads[0] = DenseLayer(96, 96);
  key_ = WorkloadKey(workload);
  target_.cpu = "znver5";
  ASSERT_OK_AND_ASSIGN(const schedule::Trace plain, schedule::DeriveSchedule(workload, target_));
  ASSERT_OK_AND_ASSIGN(const schedule::Trace paired,
                       schedule::DeriveSchedule(workload, target_, {{"algorithm_pairs0", 1}}));
  Add(ToString(plain), Database::Role::kFirstGuess);
  Add(ToString(paired), Database::Role::kBest);
  const std::string dense_network = NetworkKey(network_);
  ASSERT_EQ(Chosen().trace.steps[0].primitive, "pair");

  workload.tensors[workload.Inputs()[1]].is_sparse = true;
  EXPECT_EQ(Chosen().origin, driver::ScheduleOrigin::kEstimate);
  ASSERT_OK(database_->SetVerdict(dense_network, target_, {.use_tuned = false}));
  EXPECT_EQ(Chosen().origin, driver::ScheduleOrigin::kRecord);
  EXPECT_EQ(Chosen().trace.steps, plain.steps);
}

TEST_F(TuneTest, AScheduleThatFailedItsCheckIsNeverChosen) {
  const Workload& workload = network_.workloads[0];
  ASSERT_OK_AND_ASSIGN(const schedule::Trace guess, schedule::GuessSchedule(workload, target_));
  Add(ToString(guess), Database::Role::kFirstGuess);
  ASSERT_EQ(Chosen().trace.steps, guess.steps);
  ASSERT_OK(database_->AddRecord(key_, target_,
                                 {.trace = ToString(guess), .outcome = Outcome::kWrongAnswer},
                                 Database::Role::kTrial));
  EXPECT_THAT(Chosen().trace.steps, IsEmpty());
  EXPECT_THAT(RecordedSchedules::Load(*database_, network_, target_)->misses(),
              ElementsAre(Miss::kFailedCheck));

  // Nor does it come back as a related schedule.
  const Target other = *codegen::ResolveTarget("host", 3);
  EXPECT_THAT(RecordedSchedules::Load(*database_, network_, other)->related()[0].has_value(),
              false);

  // A verdict against tuning does not undo a correction.
  Random random(1);
  ASSERT_OK_AND_ASSIGN(const schedule::Trace corrected,
                       schedule::DeriveSchedule(workload, target_, {}, &random));
  ASSERT_NE(corrected.steps, guess.steps);
  Add(ToString(corrected), Database::Role::kBest);
  ASSERT_OK(database_->SetVerdict(NetworkKey(network_), target_, {.use_tuned = false}));
  EXPECT_EQ(Chosen().trace.steps, corrected.steps);
}

TEST_F(TuneTest, ARecordThatNoLongerReplaysIsAMiss) {
  const auto misses = [&] {
    return RecordedSchedules::Load(*database_, network_, target_)->misses();
  };
  EXPECT_THAT(misses(), ElementsAre(Miss::kNeverTuned));
  for (const std::string& trace : {std::string("\x01 nonsense"),
                                   ToString(schedule::Trace{{}, {{"no_such_primitive", {1}}}})}) {
    Add(trace, Database::Role::kFirstGuess);
    EXPECT_THAT(misses(), ElementsAre(Miss::kStale));
    EXPECT_EQ(Chosen().origin, driver::ScheduleOrigin::kEstimate);
  }
}

}  // namespace
}  // namespace hone::autotuner
