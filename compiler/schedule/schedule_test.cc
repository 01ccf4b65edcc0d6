// The shape of what schedules give. Their results are checked in tests/schedules.
#include "compiler/schedule/schedule.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "compiler/loop/cost.h"
#include "compiler/loop/expand.h"
#include "compiler/loop/prefetch_epilogues.h"
#include "compiler/loop/verify.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"

namespace hone::schedule {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr DType kF32 = DType::kFloat32;
const Target kAvx2 = {.threads = 2, .vector_bytes = 32, .vector_registers = 16};
const Target kAvx512 = {.threads = 2, .vector_bytes = 64, .vector_registers = 32};

// A chain of square convolutions that keep the size of a [side, side, channels] image.
Workload Convolutions(int64_t side, int64_t channels, const std::vector<int64_t>& windows) {
  WorkloadBuilder builder;
  TensorRef x = builder.Input(kF32, {side, side, channels});
  for (const int64_t window : windows) {
    const TensorRef w = builder.ConstantInput(kF32, {channels, channels, window, window});
    const Indices border = {window / 2, window / 2, 0};
    const TensorRef padded = builder.Pad(x, border, border, Constant(kF32, 0));
    x = builder.Reduce(ExprKind::kAdd, x.shape, {window, window, channels},
                       [&](const Indices& i, const Indices& r) {
                         return padded({i[0] + r[0], i[1] + r[1], r[2]}) *
                                w({i[2], r[2], r[0], r[1]});
                       });
  }
  builder.Output(x);
  return Canonicalize(std::move(builder).Finish());
}

LoweredWorkload LowerWith(const Workload& workload, const Target& target, const Choices& choices) {
  return Lower(workload, DeriveSchedule(workload, target, choices).value()).value();
}

std::string Refusal(const Workload& workload, const std::string& steps) {
  const absl::StatusOr<Trace> trace = ParseTrace("hone-trace 1\n" + steps);
  return std::string((trace.ok() ? Lower(workload, *trace).status() : trace.status()).message());
}

TEST(TraceTest, SurvivesItsTextInAnyLineEnding) {
  const Workload workload = Convolutions(9, 8, {3});
  ASSERT_OK_AND_ASSIGN(const Trace trace, DeriveSchedule(workload, kAvx2));
  std::string windows;
  for (const char c : ToString(trace)) windows += c == '\n' ? "\r\n" : std::string(1, c);
  ASSERT_OK_AND_ASSIGN(const Trace parsed, ParseTrace(windows));
  EXPECT_EQ(ToString(parsed), ToString(trace));
  EXPECT_THAT(ParseTrace("hone-trace 2").status().message(), HasSubstr("version 2"));
  EXPECT_THAT(ParseTrace("").status().message(), HasSubstr("starts with"));
}

TEST(ScheduleTest, RefusesTracesThatDoNotApply) {
  const Workload workload = Convolutions(9, 8, {3});  // t2 pads, and t3 is the output.
  EXPECT_EQ(Refusal(workload, "split 3 0 4 1\ncompute_at 2 3 6"), "");
  EXPECT_THAT(Refusal(workload, "tile 3 0"), HasSubstr("no primitive"));
  EXPECT_THAT(Refusal(workload, "unroll 1 0"), HasSubstr("no such stage"));
  EXPECT_THAT(Refusal(workload, "split 3 0 0 1"), HasSubstr("out of range"));
  EXPECT_THAT(Refusal(workload, "reorder 3 0 0 1 2 3 4"), HasSubstr("each loop once"));
  EXPECT_THAT(Refusal(workload, "parallelize 3 3"), HasSubstr("can be parallel"));
  EXPECT_THAT(Refusal(workload, "vectorize 3 0"), HasSubstr("only the innermost"));
  EXPECT_THAT(Refusal(workload, "compute_at 3 2 0"), HasSubstr("no later stage"));
  EXPECT_THAT(Refusal(workload, "winograd 3 9"), HasSubstr("no convolution that allows"));
  EXPECT_THAT(Refusal(workload, "split 3 0 4 0\nunroll 3 0"), HasSubstr("loop runs"));
}

TEST(LowerTest, AGuestGetsItsHaloAndWeightsArePackedAhead) {
  const Workload workload = Convolutions(24, 16, {1, 3});
  const LoweredWorkload lowered = LowerWith(workload, kAvx2,
                                            {{"product0.block0", 4},
                                             {"product0.block1", 24},
                                             {"product0.block2", 16},
                                             {"product0.tile", 206},
                                             {"product1.tile", 206}});
  ASSERT_EQ(lowered.kernel.phases.size(), 1);
  EXPECT_EQ(lowered.kernel.phases[0].tasks.AsInt(), 6);
  EXPECT_EQ(lowered.kernel.scratch_bytes, (4 + 2) * (24 + 2) * 16 * 4);
  // Only the image is passed as it is.
  EXPECT_EQ(
      std::ranges::count(lowered.kernel.buffers, loop::BufferScope::kInput, &loop::Buffer::scope),
      1);
  ASSERT_EQ(lowered.prepare.Outputs().size(), 2);
  EXPECT_EQ(ToString(lowered.prepare.tensors[lowered.prepare.Outputs()[0]].shape),
            "1, 3, 3, 16, 16");
}

TEST(LowerTest, ExpandingLeavesWholeVectorsAndATail) {
  const loop::Kernel kernel = loop::Expand(LowerWith(Convolutions(8, 37, {1}), kAvx512, {}).kernel);
  EXPECT_OK(Verify(kernel));
  const std::string text = ToString(kernel);
  EXPECT_THAT(text, HasSubstr("ramp<16>"));
  EXPECT_THAT(text, HasSubstr("ramp<5>"));
  EXPECT_THAT(text, Not(HasSubstr("lanes(")));
  EXPECT_THAT(text, Not(HasSubstr("unrolled")));
}

TEST(LowerTest, PrefetchesAreSpreadOverThePassesOfAPanel) {
  const loop::Kernel kernel = LowerWith(Convolutions(12, 64, {1}), kAvx2,
                                        {{"product0.tile", 206},
                                         {"product0.unroll", 4},
                                         {"product0.block0", 144},
                                         {"product0.block1", 64}})
                                  .kernel;
  // A step reads four cache lines, but 24 passes share the work of fetching the next panel.
  const std::string text = ToString(kernel);
  ASSERT_THAT(text, HasSubstr("prefetch"));
  EXPECT_EQ(text.find("prefetch"), text.rfind("prefetch"));
}

TEST(LowerTest, ATailTakesItsShareOfThePrefetches) {
  const loop::Kernel kernel = LowerWith(Convolutions(4, 64, {1}), kAvx2,
                                        {{"product0.tile", 206},
                                         {"product0.unroll", 4},
                                         {"product0.block0", 18},
                                         {"product0.block1", 64}})
                                  .kernel;
  // Two tiles and a tail each ask for a third of the four lines that a step reads.
  const std::vector<std::string> pieces = absl::StrSplit(ToString(kernel), "prefetch");
  EXPECT_EQ(pieces.size(), 1 + 2 + 2);
}

TEST(LowerTest, ALargeResidualIsPrefetchedLineByLineBeforeTheSums) {
  const auto text_for = [](int64_t rows) {
    WorkloadBuilder builder;
    const TensorRef residual = builder.Input(kF32, {rows, 64});
    const TensorRef x = builder.Input(kF32, {rows, 32});
    const TensorRef w = builder.ConstantInput(kF32, {32, 64});
    const TensorRef sums = builder.Reduce(
        ExprKind::kAdd, {rows, 64}, {32},
        [&](const Indices& i, const Indices& r) { return x({i[0], r[0]}) * w({r[0], i[1]}); });
    builder.Output(
        builder.Compute(sums.shape, [&](const Indices& i) { return sums(i) + residual(i); }));
    const Choices choices = {{"product0.tile", 206}, {"product0.block0", 24}};
    const loop::Kernel kernel =
        LowerWith(Canonicalize(std::move(builder).Finish()), kAvx2, choices).kernel;
    return ToString(loop::PrefetchEpilogues(loop::Expand(kernel), kAvx2));
  };
  EXPECT_THAT(text_for(48), Not(HasSubstr("prefetch")));
  // Each of the tile's six rows is one line.
  const std::vector<std::string> pieces = absl::StrSplit(text_for(4800), "prefetch");
  ASSERT_EQ(pieces.size(), 1 + 6);
  EXPECT_THAT(pieces.back(), HasSubstr("for "));
}

TEST(LowerTest, APhaseThatExpandsToNothingGetsNoPrefetches) {
  EXPECT_EQ(loop::PrefetchEpilogues({.phases = {{.tasks = 1}}}, kAvx2).phases[0].body, nullptr);
}

TEST(CostTest, PrefersAFullTileAndFewerMultiplications) {
  const Workload workload = Convolutions(28, 64, {3});
  const auto seconds = [&](const Choices& choices) {
    return loop::EstimateCost(LowerWith(workload, kAvx2, choices).kernel, kAvx2).seconds;
  };
  const loop::Cost trivial = loop::EstimateCost(Lower(workload, {})->kernel, kAvx2);
  EXPECT_LT(8 * seconds({}), trivial.seconds);
  EXPECT_LT(seconds({{"product0.tile", 206}}), seconds({{"product0.tile", 107}}));
  EXPECT_EQ(loop::EstimateCost(loop::Kernel(), kAvx2).features.size(), trivial.features.size());

  ASSERT_OK_AND_ASSIGN(const Trace guess, GuessSchedule(workload, kAvx2));
  EXPECT_EQ(guess.steps[0].primitive, "winograd");
  EXPECT_LT(seconds(ChoicesOf(guess)), seconds({}));
}

}  // namespace
}  // namespace hone::schedule
