#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/host_executor.h"
#include "compiler/driver/parallel.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/sparse_weights.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/rewrites/pairs.h"
#include "compiler/schedule/rewrites/strassen.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "compiler/tensor/parse_workload.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::driver {
namespace {

using ::absl_testing::StatusIs;

// Rows of 37 values times constant weights. The row count is symbolic unless it is given.
Workload Product(Expr rows = {}) {
  WorkloadBuilder builder;
  if (!rows.defined()) rows = builder.AddSymbol();
  const TensorRef x = builder.Input(DType::kFloat32, {rows, 37});
  const TensorRef w = builder.ConstantInput(DType::kFloat32, {37, 37});
  builder.Output(builder.Reduce(
      ExprKind::kAdd, {rows, 37}, {37},
      [&](const Indices& i, const Indices& r) { return x({i[0], r[0]}) * w({i[1], r[0]}); }));
  return std::move(builder).Finish();
}

TEST(HostExecutorTest, MatchesTheInterpreterAtAnyRowCount) {
  ASSERT_OK_AND_ASSIGN(HostExecutor executor, HostExecutor::Create());
  const Workload workload = Product();
  Random random(1);
  for (const int64_t rows : {0, 1, 29}) {
    const std::vector<int64_t> symbols = {rows};
    const std::vector<Array> inputs = {RandomArray(DType::kFloat32, {rows, 37}, random),
                                       RandomArray(DType::kFloat32, {37, 37}, random)};
    ASSERT_OK_AND_ASSIGN(const auto expected,
                         interpreter::InterpretWorkload(workload, inputs, symbols));
    ASSERT_OK_AND_ASSIGN(const auto guessed, executor.Run(workload, inputs, symbols));
    ASSERT_OK_AND_ASSIGN(const auto trivial,
                         executor.Run(workload, schedule::Trace(), inputs, symbols));
    EXPECT_EQ(DescribeMismatch(guessed.at(0), expected.at(0)), "") << rows;
    EXPECT_EQ(DescribeMismatch(trivial.at(0), expected.at(0)), "") << rows;
  }
}

TEST(HostExecutorTest, RefusesAnInputThatIsTooShort) {
  ASSERT_OK_AND_ASSIGN(HostExecutor executor, HostExecutor::Create());
  const std::vector<Array> inputs = {Array(DType::kFloat32, {3, 37}),
                                     Array(DType::kFloat32, {37, 37})};
  EXPECT_THAT(executor.Run(Product(4), schedule::Trace(), inputs),
              StatusIs(absl::StatusCode::kInvalidArgument));
}

class TrivialSchedules final : public ScheduleSource {
 public:
  absl::StatusOr<ChosenSchedule> Choose(const Workload&, const Target&) const override {
    return ChosenSchedule();
  }
};

// A chain of products, each by the constant that `constants` gives for it.
absl::StatusOr<CompileReport> CompileChain(const std::vector<int>& constants,
                                           const ScheduleSource& schedules) {
  const passes::Port port{.type = DType::kFloat32, .shape = {16, 37}};
  const Array weights(DType::kFloat32, {37, 37});
  passes::KernelGraph graph{.inputs = {port},
                            .outputs = {port},
                            .constants = {weights, weights},
                            .intermediate_bytes = Sizes(constants.size() - 1, 16 * 37 * 4),
                            .workloads = {Canonicalize(Product(16))}};
  passes::Location previous{.kind = passes::StorageKind::kInput};
  for (int step = 0; const int constant : constants) {
    const passes::Location next = step + 1 == std::ssize(constants)
                                      ? passes::Location{.kind = passes::StorageKind::kOutput}
                                      : passes::Location{.index = step};
    graph.calls.push_back(
        {.inputs = {previous, {.kind = passes::StorageKind::kConstant, .index = constant}},
         .outputs = {next}});
    previous = next;
    ++step;
  }
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(::testing::TempDir() + "chain.so"));
  HONE_ASSIGN_OR_RETURN(const Target target, codegen::ResolveTarget("x86-64-v3", 2));
  return CompileNetwork(graph, NumberedPortNames(graph), target, schedules, file);
}

TEST(CompileNetworkTest, SharedWeightsAreStoredOnceAndMemoryIsReused) {
  const TrivialSchedules unpacked;
  const EstimatedSchedules packed;
  for (const ScheduleSource* schedules : std::vector<const ScheduleSource*>{&unpacked, &packed}) {
    ASSERT_OK_AND_ASSIGN(const CompileReport one, CompileChain({0, 0, 0}, *schedules));
    ASSERT_OK_AND_ASSIGN(const CompileReport two, CompileChain({0, 1, 0, 1, 1, 0}, *schedules));
    EXPECT_GE(one.weight_bytes, 37 * 37 * 4);
    EXPECT_EQ(two.weight_bytes, 2 * one.weight_bytes);
    EXPECT_EQ(two.arena_bytes, one.arena_bytes);
  }
}

TEST(SparseWeightsTest, OneCallWithThemRulesStrassenAndPairsOutForItsKernel) {
  constexpr int64_t kSide = 256;
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(DType::kFloat32, {64, kSide});
  const TensorRef w = builder.ConstantInput(DType::kFloat32, {kSide, kSide});
  builder.Output(builder.Reduce(
      ExprKind::kAdd, {64, kSide}, {kSide},
      [&](const Indices& i, const Indices& r) { return x({i[0], r[0]}) * w({i[1], r[0]}); }));
  const Workload product = Canonicalize(std::move(builder).Finish());
  Random random(1);
  Array triangle(DType::kFloat32, {kSide, kSide});
  for (int64_t i = 0; i < triangle.size(); ++i)
    triangle.SetFloat(i, i % kSide <= i / kSide ? 1 : 0);
  const auto marked = [&](const std::vector<int>& constants) {
    passes::KernelGraph graph{
        .constants = {RandomArray(DType::kFloat32, {kSide, kSide}, random), triangle},
        .workloads = {product}};
    for (const int constant : constants)
      graph.calls.push_back(
          {.inputs = {{}, {.kind = passes::StorageKind::kConstant, .index = constant}}});
    MarkSparseWeights(graph);
    return graph.workloads[0];
  };
  EXPECT_EQ(WorkloadKey(marked({0})), WorkloadKey(product));
  EXPECT_FALSE(schedule::StrassenLevels(marked({0}), 0).empty());
  ASSERT_OK_AND_ASSIGN(const Workload stored, ParseWorkload(ToString(marked({0, 1, 0}))));
  EXPECT_TRUE(schedule::StrassenLevels(stored, 0).empty());
  EXPECT_FALSE(schedule::CanPair(stored, 0));
}

TEST(ParallelForTest, RunsEveryTaskOnce) {
  std::vector<int> runs(1000);
  EXPECT_OK(ParallelFor(runs.size(), [&](size_t index) {
    ++runs[index];
    return absl::OkStatus();
  }));
  EXPECT_THAT(runs, ::testing::Each(1));
}

TEST(ParallelForTest, ReportsTheEarliestFailure) {
  const auto fail_late = [](size_t index) {
    return index < 500 ? absl::OkStatus() : InvalidError(index);
  };
  EXPECT_EQ(ParallelFor(1000, fail_late).message(), "500");
}

}  // namespace
}  // namespace hone::driver
