#include "autotuner/network_tuner.h"

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "autotuner/fakes.h"
#include "autotuner/measure/race.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

using ::absl_testing::StatusIs;
using ::testing::_;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

// Counts the wins of a candidate with this true ratio in 200 races, with every call off by up to
// 10%.
int CountWins(double ratio, FakeMachine& machine) {
  machine.noise = 0.1;
  machine.time = [=](const schedule::Trace& trace) { return trace.steps.empty() ? 1 : ratio; };
  FakeMeasurer measurer(machine);
  Program candidate;
  candidate.trace.steps.emplace_back();
  int wins = 0;
  for (int i = 0; i < 200; ++i) wins += Race(measurer, candidate, Program())->won ? 1 : 0;
  return wins;
}

TEST(RaceTest, NoiseRarelyCrownsAWinnerAndRarelyHidesOne) {
  FakeMachine machine;
  EXPECT_LE(CountWins(1, machine), 4);
  EXPECT_GE(CountWins(0.92, machine), 185);
}

TEST(RaceTest, AGainMustOutweighTheHandicap) {
  FakeMachine machine;
  machine.time = [](const schedule::Trace& trace) { return trace.steps.empty() ? 1 : 0.95; };
  FakeMeasurer measurer(machine);
  Program candidate;
  candidate.trace.steps.emplace_back();
  EXPECT_TRUE(Race(measurer, candidate, Program(), 1.03)->won);
  const RaceResult lost = *Race(measurer, candidate, Program(), 1.1);
  EXPECT_FALSE(lost.won);
  EXPECT_DOUBLE_EQ(lost.times.RatioQuantile(), 0.95);
}

TEST(RaceTest, AClearLoserIsTimedTwice) {
  FakeMachine machine;
  EXPECT_EQ(CountWins(1.5, machine), 0);
  EXPECT_EQ(machine.pairs, 200 * 2);
}

class FakeJudge final : public NetworkJudge {
 public:
  explicit FakeJudge(FakeMachine& machine) : machine_(machine) {}

  absl::StatusOr<double> Prepare() override {
    machine_.now += 1;
    return 1;
  }
  absl::StatusOr<NetworkComparison> Compare(const Effort& effort) override {
    machine_.now += 1 + effort.seconds;
    const size_t turn = comparisons++;
    if (turn < first_ratios.size()) return NetworkComparison{{{first_ratios[turn]}, {1}}, ""};
    return result;
  }
  absl::StatusOr<NetworkComparison> TrySubstitutes(const Substitutes& substitutes,
                                                   const Effort& effort) override {
    if (!in_place) return NetworkComparison();
    machine_.now += 1 + effort.seconds;
    ++lineups_tried;
    NetworkComparison comparison{{{whole_ratio}, {1}}, ""};
    for (const auto& [workload, trace] : substitutes)
      comparison.workloads[workload] = {{in_place(workload, trace)}, {1}};
    return comparison;
  }
  void KeepSubstitutes() override { ++lineups_kept; }

  // A substitute's time in the network over the best schedule's, and the whole network's then.
  std::function<double(size_t workload, const schedule::Trace&)> in_place;
  double whole_ratio = 0.9;
  int lineups_tried = 0;
  int lineups_kept = 0;
  size_t comparisons = 0;
  std::vector<double> first_ratios;  // These come before `result`.
  absl::StatusOr<NetworkComparison> result = NetworkComparison{{{3, 6, 3}, {4, 8, 4}}, ""};

 private:
  FakeMachine& machine_;
};

struct FakeWorkload {
  int decisions = 6;
  int64_t calls = 1;
  double unit = 1e-3;
  std::optional<int64_t> keeps_rows_at = std::nullopt;
};

int64_t FirstValue(const schedule::Trace& trace) { return trace.steps[0].arguments[1]; }

class NetworkTunerTest : public testing::Test {
 protected:
  // Workload i has the key "i".
  absl::StatusOr<TuneSummary> Tune(const std::vector<FakeWorkload>& workloads,
                                   const TuneOptions& options) {
    const auto model = MakeBoostedCostModel();
    TuningJob job;
    job.network_key = "network";
    for (int i = 0; const FakeWorkload& workload : workloads) {
      TuningTask& task = job.tasks.emplace_back();
      task.key = task.name = absl::StrCat(i++);
      task.calls = workload.calls;
      auto space = std::make_unique<FakeSpace>(workload.decisions, 5, "s0.outermost");
      if (workload.keeps_rows_at)
        space->keeping_rows = *space->Derive({{"s0.outermost", *workload.keeps_rows_at}}, nullptr);
      task.space = std::move(space);
      task.search = MakeGuidedSearch(*task.space, *model, options.seed);
      task.measurer = std::make_unique<FakeMeasurer>(machine_, workload.unit);
    }
    Budget budget(options, [this] { return machine_.now; });
    return TuneNetwork(std::move(job), {target_, *database_, *model, budget}, judge_, options);
  }

  schedule::Trace Best(const std::string& key = "0") {
    return *schedule::ParseTrace((*database_->FindSelection(key, target_))->best.trace);
  }
  std::optional<Verdict> StoredVerdict() { return *database_->FindVerdict("network", target_); }

  FakeMachine machine_;
  FakeJudge judge_{machine_};
  Target target_;
  std::unique_ptr<Database> database_ = *OpenDatabase(
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name(),
      DatabaseAccess::kWrite);
};

TEST_F(NetworkTunerTest, ExhaustsASmallSpaceAndStoresTheVerdict) {
  std::vector<TuneProgress> reports;
  ASSERT_OK_AND_ASSIGN(
      const TuneSummary summary,
      Tune({{.decisions = 2, .calls = 3}},
           {.on_progress = [&](const TuneProgress& progress) { reports.push_back(progress); }}));
  EXPECT_EQ(summary.end, TuneEnd::kExhausted);
  EXPECT_EQ(summary.trials, 24);
  EXPECT_EQ(TrueTime(Best()), 1);
  EXPECT_NEAR(summary.workloads[0].tuned_seconds, 1e-3, 1e-9);
  EXPECT_THAT(StoredVerdict(), testing::Optional(testing::FieldsAre(4, 3, true)));
  EXPECT_EQ(reports.front().phase, TunePhase::kStarting);
  EXPECT_EQ(reports.back().phase, TunePhase::kComparing);
  EXPECT_NEAR(reports.back().tuned_estimate_seconds, 3e-3, 1e-9);
}

TEST_F(NetworkTunerTest, TheBudgetCoversTheFinalComparison) {
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary,
                       Tune({{}, {}}, {.seconds = 6, .trials = 100'000}));
  EXPECT_EQ(summary.end, TuneEnd::kTimeSpent);
  EXPECT_TRUE(summary.verdict);
  EXPECT_NEAR(machine_.now, 5.95, 0.2);  // A trial that has begun is finished.
}

TEST_F(NetworkTunerTest, EveryWorkloadGetsARecordHoweverShortTheTime) {
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary, Tune({{}, {}}, {.seconds = 0}));
  EXPECT_EQ(summary.trials, 0);
  EXPECT_TRUE(summary.verdict);
  EXPECT_EQ(Best("0").steps, FakeSpace(6, 5).Corner().steps);
  EXPECT_EQ(Best("1").steps, FakeSpace(6, 5).Corner().steps);
}

TEST_F(NetworkTunerTest, AnUnchangedNetworkIsNeitherFasterNorSlower) {
  ASSERT_OK(Tune({{}}, {.seconds = 0}));
  EXPECT_THAT(StoredVerdict(), testing::Optional(testing::FieldsAre(4, 4, true)));
}

TEST_F(NetworkTunerTest, TrialsGoWhereTheNetworkSpendsItsTime) {
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary,
                       Tune({{}, {.calls = 20}, {.unit = 20e-3}}, {.trials = 100}));
  EXPECT_EQ(summary.end, TuneEnd::kTrialsSpent);
  EXPECT_EQ(summary.trials, 100);
  EXPECT_LE(summary.workloads[0].trials, 12);
  EXPECT_GE(summary.workloads[1].trials, 30);
  EXPECT_GE(summary.workloads[2].trials, 30);
}

TEST_F(NetworkTunerTest, StopsEarlyOnceTrialsHaveLongGainedNothing) {
  const std::vector<FakeWorkload> network = {{.calls = 1000}, {}};
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary, Tune(network, {.trials = 2000}));
  EXPECT_EQ(summary.end, TuneEnd::kConverged);
  EXPECT_EQ(TrueTime(Best("0")), 1);
  EXPECT_LT(summary.trials, 700);
  EXPECT_LT(summary.workloads[1].trials, summary.workloads[0].trials / 2);
  EXPECT_EQ(Tune(network, {.trials = 450, .stop_early = false})->end, TuneEnd::kTrialsSpent);
}

TEST_F(NetworkTunerTest, AStoppedRunIsResumedWithNoTrialRepeated) {
  std::atomic<bool> stop = false;
  ASSERT_OK_AND_ASSIGN(
      const TuneSummary first,
      Tune({{.decisions = 2}},
           {.on_progress = [&](const TuneProgress& progress) { stop = progress.trials >= 8; },
            .stop = &stop}));
  EXPECT_EQ(first.end, TuneEnd::kStopped);
  EXPECT_EQ(first.trials, 8);
  EXPECT_FALSE(StoredVerdict());

  // The machine is slower now, which ratios do not see.
  ASSERT_OK_AND_ASSIGN(const TuneSummary second, Tune({{.decisions = 2, .unit = 5e-3}}, {}));
  EXPECT_EQ(second.earlier_trials, 8);
  EXPECT_EQ(second.trials, 16);
  ASSERT_OK_AND_ASSIGN(const std::vector<Record> records, database_->Records("0", target_));
  std::set<std::string> traces;
  for (const Record& record : records) {
    traces.insert(record.trace);
    EXPECT_NEAR(record.relative_time,
                TrueTime(*schedule::ParseTrace(record.trace)) /
                    TrueTime(*schedule::ParseTrace(records[0].trace)),
                1e-9);
  }
  EXPECT_EQ(traces.size(), 25);
  EXPECT_EQ(TrueTime(Best()), 1);
}

TEST_F(NetworkTunerTest, StartsAfreshWhenTheRecordsNoLongerReplay) {
  ASSERT_OK(Tune({{.decisions = 2}}, {}));
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary, Tune({{.decisions = 1}}, {}));
  EXPECT_EQ(summary.earlier_trials, 0);
  EXPECT_EQ(summary.trials, 4);
  EXPECT_EQ(Best().steps.size(), 1);
}

TEST_F(NetworkTunerTest, CountsFailuresByCauseAndNeverSelectsOne) {
  const auto failing = [](int64_t value, absl::StatusCode code) {
    return [=](const schedule::Trace& trace) {
      return FirstValue(trace) == value ? absl::Status(code, "fault") : absl::OkStatus();
    };
  };
  machine_.on_check = failing(1, absl::StatusCode::kDataLoss);  // The fastest.
  machine_.on_build = failing(2, absl::StatusCode::kInternal);
  machine_.on_time = [&](const schedule::Trace& trace) {
    HONE_RETURN_IF_ERROR(failing(3, absl::StatusCode::kAborted)(trace));
    return failing(4, absl::StatusCode::kDeadlineExceeded)(trace);
  };
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary, Tune({{.decisions = 1}}, {}));
  EXPECT_THAT(summary.failures,
              ElementsAre(Pair(Outcome::kCompileError, 1), Pair(Outcome::kCrash, 1),
                          Pair(Outcome::kTimeout, 1), Pair(Outcome::kWrongAnswer, 1)));
  EXPECT_EQ(FirstValue(Best()), 0);
  EXPECT_EQ(Tune({{.decisions = 1}}, {})->trials, 0);
}

TEST_F(NetworkTunerTest, ASlowerRightAnswerReplacesAWrongFirstGuess) {
  machine_.on_check = [](const schedule::Trace& trace) {
    return FirstValue(trace) == 4 ? absl::OkStatus() : absl::DataLossError("off by one");
  };
  judge_.result = NetworkComparison{{{2}, {1}}, "they differ"};
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary, Tune({{.decisions = 1}}, {}));
  EXPECT_THAT(summary.warnings, ElementsAre(HasSubstr("off by one")));
  EXPECT_EQ(FirstValue(Best()), 4);
  EXPECT_TRUE(StoredVerdict()->use_tuned);
}

TEST_F(NetworkTunerTest, AWorkloadThatCannotBeCheckedIsLeftAlone) {
  machine_.on_check = [](const schedule::Trace& trace) {
    return trace.steps.size() == 1 ? absl::UnavailableError("no definition") : absl::OkStatus();
  };
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary, Tune({{.decisions = 1}, {.decisions = 2}}, {}));
  EXPECT_THAT(summary.warnings, ElementsAre("0: not tuned: no definition"));
  EXPECT_THAT(summary.failures, IsEmpty());
  EXPECT_EQ(summary.trials, 24);
}

TEST_F(NetworkTunerTest, ADeviceThatFailsEndsTheRun) {
  machine_.on_time = [](const schedule::Trace&) {
    return absl::FailedPreconditionError("no worker");
  };
  EXPECT_THAT(Tune({{}}, {}), StatusIs(_, "no worker"));
}

TEST_F(NetworkTunerTest, TheVerdictIsAgainstANetworkThatIsSlowerWrongOrCrashes) {
  const auto verdict_on = [&](absl::StatusOr<NetworkComparison> result) {
    EXPECT_OK(database_->SetVerdict("network", target_, {}));
    judge_.result = std::move(result);
    EXPECT_EQ(Tune({{.decisions = 1}}, {}).ok(), judge_.result.ok());
    return StoredVerdict()->use_tuned;
  };
  EXPECT_TRUE(verdict_on(NetworkComparison{{{1}, {2}}, ""}));
  EXPECT_FALSE(verdict_on(NetworkComparison{{{2}, {1}}, ""}));
  EXPECT_FALSE(verdict_on(NetworkComparison{{{1}, {2}}, "they differ"}));
  EXPECT_FALSE(verdict_on(absl::AbortedError("crashed")));
}

TEST_F(NetworkTunerTest, ItTakesTwoComparisonsOfThreeToOverturnAGain) {
  const std::vector<std::vector<double>> cases = {
      {0.9}, {1.01, 0.9, 0.8}, {1.01, 1.02}, {1.01, 0.9, 1.03}};
  for (const std::vector<double>& ratios : cases) {
    SCOPED_TRACE(testing::PrintToString(ratios));
    judge_.comparisons = 0;
    judge_.first_ratios = ratios;
    ASSERT_OK(Tune({{.decisions = 2}}, {}));
    EXPECT_EQ(judge_.comparisons, ratios.size());
    EXPECT_THAT(StoredVerdict(),
                testing::Optional(testing::FieldsAre(1, ratios.back(), ratios.back() < 1)));
  }
}

TEST_F(NetworkTunerTest, ANetworkThatLosesOnlySomeRunsKeepsItsSchedules) {
  judge_.result = NetworkComparison{{{0.98, 0.99, 1.01, 1.02, 1.03}, {1, 1, 1, 1, 1}}, ""};
  ASSERT_OK(Tune({{.decisions = 1}}, {}));
  EXPECT_TRUE(StoredVerdict()->use_tuned);
}

// Alone, option 1 is the fastest, and the others follow closely.
class PlayoffTest : public NetworkTunerTest {
 protected:
  PlayoffTest() {
    machine_.time = [](const schedule::Trace& trace) {
      return std::vector{1.1, 1.0, 1.04, 1.02, 2.0}[FirstValue(trace)];
    };
    judge_.in_place = [](size_t workload, const schedule::Trace& trace) {
      return workload == 0 ? std::vector{0.95, 1.0, 0.9, 1.1, 0.5}[FirstValue(trace)] : 1.0;
    };
  }
};

TEST_F(PlayoffTest, TheFinalistThatIsFastestInTheNetworkBecomesTheBest) {
  ASSERT_OK(Tune({{.decisions = 1}, {.decisions = 1}}, {}));
  EXPECT_EQ(FirstValue(Best("0")), 2);
  EXPECT_EQ(FirstValue(Best("1")), 1);
  EXPECT_EQ(judge_.lineups_kept, 1);
}

TEST_F(PlayoffTest, NothingChangesUnlessTheWholeNetworkGains) {
  judge_.whole_ratio = 1.01;
  ASSERT_OK(Tune({{.decisions = 1, .keeps_rows_at = 4}}, {}));
  EXPECT_EQ(FirstValue(Best()), 1);
  EXPECT_EQ(judge_.lineups_kept, 0);
}

TEST_F(PlayoffTest, AWinnerWithAWrongAnswerIsRecordedAsSuch) {
  machine_.time = [](const schedule::Trace& trace) { return FirstValue(trace) == 0 ? 1 : 1.01; };
  judge_.in_place = [](size_t, const schedule::Trace&) { return 0.9; };
  machine_.on_check = [](const schedule::Trace& trace) {
    return FirstValue(trace) == 0 ? absl::OkStatus() : absl::DataLossError("off by one");
  };
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary, Tune({{.decisions = 1}}, {}));
  EXPECT_EQ(FirstValue(Best()), 0);
  EXPECT_THAT(summary.failures, ElementsAre(Pair(Outcome::kWrongAnswer, 1)));
}

TEST_F(PlayoffTest, AllKernelsKeepTheirRowsIfTheNetworkIsNoSlower) {
  judge_.in_place = [](size_t, const schedule::Trace&) { return 1.0; };
  const std::vector<FakeWorkload> network(2, {.decisions = 1, .keeps_rows_at = 4});
  judge_.whole_ratio = 1;
  ASSERT_OK(Tune(network, {}));
  EXPECT_EQ(FirstValue(Best("0")), 4);
  EXPECT_EQ(FirstValue(Best("1")), 4);
}

TEST_F(PlayoffTest, TheBudgetCoversIt) {
  ASSERT_OK_AND_ASSIGN(const TuneSummary summary,
                       Tune({{.keeps_rows_at = 4}, {}}, {.seconds = 40, .stop_early = false}));
  EXPECT_EQ(summary.end, TuneEnd::kTimeSpent);
  EXPECT_GT(judge_.lineups_tried, 0);
  EXPECT_LE(machine_.now, 40.2);
}

TEST_F(NetworkTunerTest, OneComparisonDecidesWhenTheKernelsGainedNothing) {
  judge_.first_ratios = {1.01};
  ASSERT_OK(Tune({{}}, {.seconds = 0}));
  EXPECT_EQ(judge_.comparisons, 1);
}

}  // namespace
}  // namespace hone::autotuner
