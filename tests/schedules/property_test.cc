// Random schedules of random workloads, stored as text and replayed, must compute what the
// interpreter does for the workload as it was written. `--gtest_random_seed=N` tries other seeds.
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/host_executor.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/loop/cost.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

class ScheduleProperty : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(target_, codegen::ResolveTarget("", 2));
    // Every other case takes AVX-512's tiles and masks. LLVM splits them if the CPU is narrower.
    if (GetParam() % 2 == 1) {
      target_.vector_bytes = 64;
      target_.vector_registers = 32;
    }
    ASSERT_OK(Verify(example_.workload));
    ASSERT_OK(Verify(workload_));
    ASSERT_OK_AND_ASSIGN(expected_, interpreter::InterpretWorkload(
                                        example_.workload, example_.inputs, example_.symbols));
  }

  void ExpectSameResults(const schedule::Trace& trace) {
    SCOPED_TRACE(ToString(workload_) + ToString(trace));
    ASSERT_OK_AND_ASSIGN(const schedule::Trace replayed, schedule::ParseTrace(ToString(trace)));
    ASSERT_OK_AND_ASSIGN(driver::HostExecutor executor, driver::HostExecutor::Create(target_));
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual,
                         executor.Run(workload_, replayed, example_.inputs, example_.symbols));
    ASSERT_EQ(actual.size(), expected_.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_EQ(actual[i].size(), expected_[i].size());
      EXPECT_EQ(DescribeMismatch(actual[i].Reshaped(expected_[i].shape()), expected_[i]), "");
    }
  }

  Random random_{static_cast<uint64_t>(GetParam() + 1000 * GTEST_FLAG_GET(random_seed))};
  WorkloadExample example_ = RandomExample(random_);
  Workload workload_ = Canonicalize(example_.workload);
  Target target_;
  std::vector<Array> expected_;
};

TEST_P(ScheduleProperty, DerivedByTheRules) {
  // A draw from the space may make more code than the limit, but few do.
  absl::Status refusal;
  for (int attempt = 0; attempt < 3; ++attempt) {
    ASSERT_OK_AND_ASSIGN(const schedule::Trace trace,
                         schedule::DeriveSchedule(workload_, target_, {}, &random_));
    const absl::StatusOr<schedule::LoweredWorkload> lowered = schedule::Lower(workload_, trace);
    refusal = At(ToString(workload_) + ToString(trace), lowered.status());
    if (absl::StrContains(lowered.status().message(), "too much code")) continue;
    ASSERT_OK(refusal);
    EXPECT_GT(loop::EstimateCost(lowered->kernel, target_).seconds, 0);
    ASSERT_OK_AND_ASSIGN(const schedule::Trace again,
                         schedule::DeriveSchedule(workload_, target_, schedule::ChoicesOf(trace)));
    EXPECT_TRUE(again.steps == trace.steps) << "the decisions do not determine the steps";
    return ExpectSameResults(trace);
  }
  FAIL() << refusal;
}

TEST_P(ScheduleProperty, MadeOfBlindPrimitives) {
  for (int attempt = 0; attempt < 200; ++attempt) {
    const schedule::Trace trace = RandomPrimitives(workload_, random_);
    if (schedule::Lower(workload_, trace).ok()) return ExpectSameResults(trace);
  }
  FAIL() << "no schedule was valid for " << ToString(workload_);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ScheduleProperty, testing::Range(0, 80));

}  // namespace
}  // namespace hone
