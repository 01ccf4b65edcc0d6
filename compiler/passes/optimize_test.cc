#include "compiler/passes/optimize.h"

#include <string>
#include <string_view>

#include "compiler/passes/rewrites/channels_last.h"
#include "compiler/passes/rewrites/delay_broadcasts.h"
#include "compiler/passes/rewrites/delay_reshapes.h"
#include "compiler/passes/rewrites/fold_constants.h"
#include "compiler/passes/rewrites/hoist_average_pools.h"
#include "compiler/passes/rewrites/hoist_slices.h"
#include "compiler/passes/rewrites/merge_common_calls.h"
#include "compiler/passes/rewrites/merge_rearrangements.h"
#include "compiler/passes/rewrites/normalize_operators.h"
#include "compiler/passes/rewrites/recognize_layer_norm.h"
#include "compiler/passes/rewrites/simplify_arithmetic.h"
#include "compiler/passes/rewrites/simplify_movement.h"
#include "compiler/passes/test_support.h"
#include "support/testing.h"

namespace hone::passes {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

absl::StatusOr<Function> Fold(const Function& function) {
  return FoldConstants(function, EvaluateByInterpreter);
}

absl::StatusOr<Function> AllPasses(const Function& function) {
  return Optimize(function, EvaluateByInterpreter);
}

// Expects a pass to keep the results, and gives the operators that it leaves.
std::string After(absl::StatusOr<Function> (*pass)(const Function&), std::string_view parameters,
                  std::string_view body) {
  SCOPED_TRACE(body);
  const Function before = ParseWithWeights(parameters, body);
  const absl::StatusOr<Function> after = pass(before);
  if (!after.ok()) return after.status().ToString();
  ExpectSameResults(*after, before);
  return Operators(*after);
}

TEST(NormalizeOperatorsTest, LeavesOneSpelling) {
  EXPECT_EQ(After(NormalizeOperators, "%x: <2, 1, 6>",
                  R"(%s = split(copy(squeeze(%x)), indices_or_sections=[1, 4], axis=1);
                     (cast(%s.1, dtype="float32"), nn.dropout(%s.2).0))"),
            "reshape strided_slice strided_slice");
  EXPECT_EQ(After(NormalizeOperators, "%x: <2, 3, 4, 4>, %w: <3>",
                  "nn.global_avg_pool2d(nn.prelu(nn.bias_add(%x, %w), %w))"),
            "add less multiply where mean");
  EXPECT_EQ(After(NormalizeOperators, "%x: <2, 3, 4>", R"(take(%x, -1, axis=1, mode="wrap"))"),
            "strided_slice reshape");
  EXPECT_EQ(After(NormalizeOperators, "%x: <2, 3, 4>", R"(take(%x, -1, axis=1, mode="clip"))"),
            "take");
}

TEST(HoistSlicesTest, ComputesOnlyTheRowsThatAreUsed) {
  const std::string layer = R"(%n = nn.layer_norm(%x, %w1, %w1);
      %s = nn.softmax(nn.matmul(%n, %k, transpose_b=True));
      %y = add(%x, transpose(reshape(transpose(nn.matmul(%s, %k)), newshape=[4, 5, 2])));)";
  const char* parameters = "%x: <2, 5, 4>, %k: <3, 4>, %w1: <4>";
  EXPECT_EQ(After(HoistSlices, parameters, layer + "strided_slice(%y, begin=[0, 1], end=[2, 3])"),
            "strided_slice nn.layer_norm nn.matmul nn.softmax nn.matmul transpose transpose "
            "strided_slice add");
  // The last product's columns come from its second operand's, and the softmax needs whole rows.
  EXPECT_EQ(
      After(HoistSlices, parameters, layer + "strided_slice(%y, begin=[1], end=[2], axes=[2])"),
      "nn.layer_norm nn.matmul nn.softmax strided_slice nn.matmul transpose transpose "
      "strided_slice add");
}

TEST(HoistSlicesTest, LeavesWhatIsUsedWholeOrIsCheap) {
  EXPECT_EQ(After(HoistSlices, "%x: <5, 4>, %w: <4, 3>",
                  "%y = nn.matmul(%x, %w); (strided_slice(%y, begin=[0], end=[1]), %y)"),
            "nn.matmul strided_slice");
  EXPECT_EQ(After(HoistSlices, "%x: <5, 4>",
                  "strided_slice(tanh(nn.softmax(%x, axis=0)), begin=[0], end=[1])"),
            "nn.softmax tanh strided_slice");
}

TEST(HoistAveragePoolsTest, PoolsBeforeAPointwiseConvolution) {
  const auto after = [](const std::string& weights, const std::string& options) {
    return After(HoistAveragePools, "%x: <1, 3, 6, 6>, %w2: <4, 1, 1>, %w1: " + weights,
                 "nn.avg_pool2d(add(nn.conv2d(%x, %w1), %w2), pool_size=[2, 2], " + options + ")");
  };
  EXPECT_EQ(after("<4, 3, 1, 1>", "strides=[2, 2]"), "nn.avg_pool2d nn.conv2d add");
  EXPECT_EQ(after("<4, 3, 1, 2>", "strides=[2, 2]"), "nn.conv2d add nn.avg_pool2d");
  EXPECT_EQ(after("<4, 3, 1, 1>", "padding=[1, 1], count_include_pad=True"),
            "nn.conv2d add nn.avg_pool2d");
}

TEST(NormalizeOperatorsTest, AbsorbsTransposesOfWeights) {
  EXPECT_EQ(After(NormalizeOperators, "%x: <2, 3>, %w: <3, 5>", "nn.dense(%x, transpose(%w))"),
            "nn.matmul");
  EXPECT_EQ(After(NormalizeOperators, "%x: <1, 3, 5, 5>, %w: <2, 1, 3, 4>",
                  "nn.conv2d(%x, transpose(%w, axes=[3, 2, 0, 1]))"),
            "nn.conv2d");
}

TEST(FoldConstantsTest, EvaluatesAChainAsOneWorkloadAndSharesReshapes) {
  const Function before = ParseWithWeights(
      "%x: <6>, %w: <2, 3>", "add(%x, reshape(exp(negative(transpose(%w))), newshape=[6]))");
  int evaluations = 0;
  ASSERT_OK_AND_ASSIGN(const Function after,
                       FoldConstants(before, [&](const Workload& workload, auto inputs) {
                         ++evaluations;
                         return EvaluateByInterpreter(workload, inputs);
                       }));
  EXPECT_EQ(evaluations, 1);
  EXPECT_EQ(Operators(after), "add");
  ExpectSameResults(after, before);
}

TEST(FoldConstantsTest, FoldsSharedValuesAndResults) {
  EXPECT_EQ(After(Fold, "%x: <3>, %w: <3>",
                  "%e = exp(%w); %s = multiply(%e, %e); (add(%x, %e), %s, negative(%s))"),
            "add");
}

TEST(FoldConstantsTest, GrowsOnlyWeights) {
  EXPECT_EQ(After(Fold, "%w: <300>", "broadcast_to(%w, shape=[300, 300])"), "broadcast_to");
  EXPECT_EQ(
      After(Fold, "%x: <1, 300>, %w: <300>", "nn.matmul(%x, broadcast_to(%w, shape=[300, 300]))"),
      "nn.matmul");
}

TEST(FoldConstantsTest, PassesOnTheEvaluatorsFailure) {
  const auto fail = [](const Workload&, auto) -> absl::StatusOr<std::vector<Array>> {
    return InvalidError("out of room");
  };
  EXPECT_THAT(Optimize(ParseWithWeights("%w: <3>", "exp(%w)"), fail).status().ToString(),
              HasSubstr("out of room"));
}

TEST(MergeCommonCallsTest, ComparesIntegersButNeverWeights) {
  EXPECT_EQ(After(MergeCommonCalls, "%x: <3>", "add(exp(tanh(%x)), exp(tanh(%x)))"),
            "tanh exp add");
  EXPECT_EQ(
      After(MergeCommonCalls, "%i: Tensor[(3), int32]", "(add(%i, 1), add(%i, 1), add(%i, 2))"),
      "add add");
  EXPECT_EQ(After(MergeCommonCalls, "%x: <3, 3>", "(sum(%x, axis=0), sum(%x, axis=1))"), "sum sum");
  EXPECT_EQ(After(MergeCommonCalls, "%x: <3>, %w: <3>", "(add(%x, %w), add(%x, %w))"), "add add");
}

TEST(RecognizeLayerNormTest, TakesTheScaleAndShift) {
  const auto norm = [](std::string_view variance_axis, std::string_view result) {
    return After(RecognizeLayerNorm, "%x: <4, 4>, %w1: <4>, %w2: <4>, %w3: <4, 1>",
                 absl::StrCat("%d = subtract(%x, mean(%x, axis=-1, keepdims=True));"
                              "%v = mean(power(%d, 2f), keepdims=True, axis=",
                              variance_axis, "); %n = divide(%d, sqrt(add(%v, 0.1f)));", result));
  };
  EXPECT_EQ(norm("1", "add(multiply(%n, %w1), %w2)"), "nn.layer_norm");
  EXPECT_EQ(norm("1", "multiply(add(%n, %w1), %w2)"), "broadcast_to nn.layer_norm multiply");
  EXPECT_THAT(norm("1", "multiply(%n, %w3)"), HasSubstr("nn.layer_norm multiply"));
  EXPECT_THAT(norm("0", "%n"), Not(HasSubstr("nn.layer_norm")));
}

TEST(SimplifyArithmeticTest, ReplacesPowers) {
  EXPECT_EQ(
      After(SimplifyArithmetic, "%x: <5>", "power(power(power(power(%x, 3f), 2f), 0.5f), 1.5f)"),
      "multiply multiply multiply sqrt power");
}

TEST(SimplifyArithmeticTest, ScalarBoundsBecomeOneClip) {
  EXPECT_EQ(After(SimplifyArithmetic, "%x: <5>", "minimum(maximum(%x, -0.25f), 0.5f)"), "clip");
  EXPECT_EQ(After(SimplifyArithmetic, "%x: <5>, %y: <5>", "maximum(%x, %y)"), "maximum");
}

TEST(SimplifyArithmeticTest, KeepsADivisionWhoseLastBitMatters) {
  EXPECT_EQ(After(SimplifyArithmetic, "%x: <5>", "divide(%x, 41f)"), "divide multiply");
  EXPECT_EQ(After(SimplifyArithmetic, "%x: <5>", "floor(add(divide(%x, 41f), 1f))"),
            "divide add floor");
}

TEST(SimplifyArithmeticTest, MovesScalarFactorsAfterAProduct) {
  EXPECT_EQ(
      After(AllPasses, "%a: <2, 3>, %b: <3, 4>", "nn.matmul(multiply(%a, 0.5f), multiply(3f, %b))"),
      "nn.matmul multiply");
}

TEST(DelayBroadcastsTest, DropsWhatTheConsumerDoesAnyway) {
  EXPECT_EQ(
      After(DelayBroadcasts, "%x: <4, 3>, %m: <3>", "add(%x, exp(broadcast_to(%m, shape=[4, 3])))"),
      "exp add");
  EXPECT_EQ(After(DelayBroadcasts, "%m: <3>", "exp(broadcast_to(%m, shape=[4, 3]))"),
            "exp broadcast_to");
}

TEST(DelayReshapesTest, MovesOnlyMergingReshapes) {
  EXPECT_EQ(After(DelayReshapes, "%x: <2, 3, 4>, %w: <6, 1>",
                  "tanh(add(reshape(exp(%x), newshape=[6, 4]), %w))"),
            "exp add tanh reshape");
  EXPECT_EQ(After(DelayReshapes, "%x: <6, 4>", "tanh(reshape(exp(%x), newshape=[2, 3, 4]))"),
            "exp reshape tanh");
  EXPECT_EQ(
      After(DelayReshapes, "%x: <2, 3>, %w: <2>", "add(reshape(exp(%x), newshape=[3, 2]), %w)"),
      "exp reshape add");
}

TEST(MergeRearrangementsTest, CancelsAndMerges) {
  EXPECT_EQ(After(MergeRearrangements, "%x: <2, 5>", "transpose(transpose(%x))"), "");
  EXPECT_EQ(After(MergeRearrangements, "%x: <1, 5, 2, 3>",
                  R"(%k = reshape(transpose(%x, axes=[0, 2, 1, 3]), newshape=[2, 5, 3]);
                     reshape(transpose(%k, axes=[0, 2, 1]), newshape=[1, 2, 3, 5]))"),
            "transpose");
  EXPECT_EQ(After(MergeRearrangements, "%x: <1, 2, 3, 5>",
                  R"(%c = reshape(transpose(%x, axes=[0, 3, 1, 2]), newshape=[1, 5, 6]);
                     transpose(%c, axes=[0, 2, 1]))"),
            "reshape");
  EXPECT_EQ(After(MergeRearrangements, "%x: <2, 3>",
                  "transpose(reshape(transpose(%x), newshape=[2, 3]))"),
            "transpose reshape transpose");
}

TEST(SimplifyMovementTest, DropsOnlyIdentities) {
  EXPECT_EQ(After(SimplifyMovement, "%x: <3, 3>",
                  R"(%s = strided_slice(%x, begin=[0, 0], end=[9, 9]);
                     tile(nn.pad(concatenate((%s,)), 1f, pad_width=[[0, 0], [0, 0]]), reps=[1]))"),
            "");
  EXPECT_EQ(After(SimplifyMovement, "%x: <3, 3>",
                  R"(%s = strided_slice(transpose(%x), begin=[2], end=[-9], strides=[-1]);
                     nn.pad(%s, 1f, pad_width=[[1, -1], [0, 0]]))"),
            "transpose strided_slice nn.pad");
}

TEST(SimplifyMovementTest, MovesZerosIntoConvolutionsOnly) {
  const auto padded = [](std::string_view fill, std::string_view user) {
    return After(SimplifyMovement, "%x: <1, 2, 4, 4>, %w: <3, 2, 3, 3>",
                 absl::StrCat("%y = nn.pad(%x, ", fill,
                              ", pad_width=[[0, 0], [0, 0], [1, 2], [0, 3]]);", user));
  };
  EXPECT_EQ(padded("0f", "nn.conv2d(%y, %w, padding=[1, 0])"), "nn.conv2d");
  EXPECT_EQ(padded("1f", "nn.conv2d(%y, %w)"), "nn.pad nn.conv2d");
  EXPECT_EQ(padded("0f", "nn.max_pool2d(%y, pool_size=[2, 2])"), "nn.pad nn.max_pool2d");
}

TEST(FoldScaleAndShiftTest, FoldsBatchNorm) {
  EXPECT_EQ(After(AllPasses, "%x: <1, 4, 4, 2>, %w: <3, 3, 2, 5>, %w1: <5>, %w2: <5>, %p: <5>",
                  R"(%c = nn.conv2d(%x, %w, data_layout="NHWC", kernel_layout="HWIO");
                     nn.batch_norm(nn.bias_add(%c, %w2, axis=3), %w1, %w2, %w1, %p, axis=3).0)"),
            "nn.conv2d add");
  EXPECT_EQ(After(AllPasses, "%x: <3, 3>, %w: <3, 3>, %w1: <3>",
                  "divide(subtract(nn.dense(%x, %w), %w1), 4f)"),
            "nn.matmul add");
}

TEST(FoldScaleAndShiftTest, LeavesOtherAxesAndSharedResults) {
  EXPECT_EQ(
      After(AllPasses, "%x: <3, 3>, %w: <3, 3>, %w1: <3, 1>", "multiply(nn.dense(%x, %w), %w1)"),
      "nn.matmul add multiply");
  EXPECT_EQ(After(AllPasses, "%x: <3, 3>, %w: <3, 3>, %w1: <3>",
                  "%d = nn.dense(%x, %w); (%d, multiply(%d, %w1))"),
            "nn.matmul add multiply");
}

TEST(UseChannelsLastTest, LeavesTransposesOnlyAtTheEdges) {
  EXPECT_EQ(
      After(AllPasses, "%x: <2, 3, 6, 5>, %w: <4, 3, 3, 3>, %w1: <4, 1, 1>, %w2: <2, 6, 1, 1>",
            R"(%a = multiply(nn.relu(nn.conv2d(%x, %w, padding=[1, 1])), %w1);
                     %b = multiply(%a, mean(%a, axis=[2, 3], keepdims=True));
                     %c = strided_slice(%a, begin=[1], end=[3], axes=[1]);
                     %d = nn.softmax(concatenate((%b, %c), axis=1), axis=1);
                     %e = nn.pad(%d, 1f, pad_width=[[0, 0], [0, 0], [1, 0], [0, 2]]);
                     nn.conv2d(nn.max_pool2d(%e, pool_size=[2, 3]), %w2))"),
      "transpose nn.conv2d add nn.relu multiply mean multiply strided_slice concatenate "
      "nn.softmax nn.pad nn.max_pool2d nn.conv2d add transpose");
}

TEST(UseChannelsLastTest, KeepsTheOrderOfAFlatIndex) {
  EXPECT_EQ(After(UseChannelsLast, "%x: <1, 3, 4, 4>",
                  "argmax(nn.avg_pool2d(%x, pool_size=[2, 2]), axis=[1, 2])"),
            "transpose nn.avg_pool2d transpose argmax");
}

TEST(MergeProductsTest, MergesThoseWithoutAnEpilogue) {
  EXPECT_EQ(After(AllPasses, "%x: <2, 3>, %w1: <4, 3>, %w2: <5, 3>, %w3: <4, 3>, %w4: <4>",
                  "(add(nn.dense(%x, %w1), %w4), nn.dense(%x, %w2), tanh(nn.dense(%x, %w3)))"),
            "nn.matmul add strided_slice strided_slice nn.matmul add tanh");
}

}  // namespace
}  // namespace hone::passes
