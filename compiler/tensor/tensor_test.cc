#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "compiler/tensor/array.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/simplify.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone {
namespace {

using enum ExprKind;
using ::testing::HasSubstr;

constexpr DType kF32 = DType::kFloat32;

// Shares nothing with the simplifier: division goes through floating point.
int64_t Evaluate(const Expr& e, const std::vector<int64_t>& axes) {
  if (e.Is(kInt)) return e.int_value();
  if (e.Is(kAxis)) return axes[e.id()];
  const int64_t a = Evaluate(e[0], axes);
  if (e.Is(kSelect)) return Evaluate(e[a != 0 ? 1 : 2], axes);
  const int64_t b = Evaluate(e[1], axes);
  const auto quotient = [&] { return static_cast<int64_t>(std::floor(1.0 * a / b)); };
  switch (e.kind()) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kFloorDiv:
      return quotient();
    case kFloorMod:
      return a - b * quotient();
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    case kLess:
      return a < b;
    case kLessEqual:
      return a <= b;
    case kEqual:
      return a == b;
    case kAnd:
      return a & b;
    default:
      ADD_FAILURE() << "unexpected " << ToString(e);
      return 0;
  }
}

Expr RandomIndex(Random& random, int depth) {
  if (depth == 0) return random.Chance(0.7) ? Axis(random.Below(3)) : Expr(random.Below(20) - 5);
  const Expr a = RandomIndex(random, depth - 1);
  const Expr b = RandomIndex(random, random.Below(depth));
  const int64_t c = random.Pick(std::vector{2, 3, 4, 6, 8, 12});
  switch (random.Below(8)) {
    case 0:
      return a - b;
    case 1:
      return FloorDiv(a, c);
    case 2:
      return FloorMod(a, c);
    case 3:
      return random.Chance(0.5) ? Min(a, b) : Max(a, b);
    case 4:
      return Select(Binary(random.Pick(std::vector{kLess, kLessEqual, kEqual}), a, b), a, c);
    case 5:
      return FloorDiv(a, c) * c + FloorMod(a, c) + b;
    default:
      return a * c + b;
  }
}

TEST(SimplifyTest, KeepsTheValueAndBoundsOfRandomIndices) {
  Random random(1);
  for (int round = 0; round < 4000; ++round) {
    const std::vector<int64_t> extents = {1 + random.Below(4), 1 + random.Below(9), 30};
    Simplifier simplifier;
    for (int axis = 0; axis < 3; ++axis) simplifier.Assume(Axis(axis), extents[axis]);
    const Expr index = RandomIndex(random, 4);
    const Expr simple = simplifier.Simplify(index);
    const Bounds bounds = simplifier.BoundsOf(index);
    for (int point = 0; point < 8; ++point) {
      std::vector<int64_t> axes;
      for (const int64_t extent : extents) axes.push_back(random.Below(extent));
      const int64_t value = Evaluate(index, axes);
      ASSERT_EQ(Evaluate(simple, axes), value) << ToString(index) << " to " << ToString(simple);
      ASSERT_TRUE(bounds.low <= value && value <= bounds.high) << ToString(index);
    }
  }
}

TEST(SimplifyTest, ResolvesWhatTilingAndReshapingLeave) {
  Simplifier simplifier;
  const Expr tile = Axis(0);
  const Expr lane = Axis(1);
  const Expr flat = Axis(2);
  simplifier.Assume(tile, 100);
  simplifier.Assume(lane, 8);
  simplifier.Assume(flat, 490);
  EXPECT_EQ(simplifier.Simplify(FloorMod(tile * 8 + lane, 8)), lane);
  EXPECT_EQ(simplifier.Simplify(FloorDiv(tile * 8 + lane, 32)), FloorDiv(tile, 4));
  EXPECT_EQ(simplifier.Simplify(FloorDiv(flat, 49) * 49 + FloorMod(FloorDiv(flat, 7), 7) * 7 +
                                FloorMod(flat, 7)),
            flat);
}

TEST(SimplifyTest, LeavesDataThatMayOverflow) {
  const Expr data = Read(0, DType::kInt64, {});
  const Expr lowest = Lowest(DType::kInt64);
  EXPECT_EQ(Simplifier().Simplify(Less(lowest, data)), Less(lowest, data));
  EXPECT_EQ(Simplifier().Simplify(Min(data, lowest)), Min(data, lowest));
}

// relu(x w), with x's rows arranged as `rows`.
Workload Layer(const Indices& rows) {
  WorkloadBuilder builder;
  Indices shape = rows;
  shape.emplace_back(16);
  const TensorRef x = builder.Input(kF32, shape);
  const TensorRef w = builder.ConstantInput(kF32, {16, 16});
  const TensorRef product = builder.Reduce(kAdd, shape, {16}, [&](Indices i, const Indices& r) {
    const Expr column = std::exchange(i.back(), r[0]);
    return x(i) * w({column, r[0]});
  });
  builder.Output(builder.Compute(shape, [&](const Indices& i) { return Max(product(i), 0); }));
  return Canonicalize(std::move(builder).Finish());
}

TEST(CanonicalizeTest, PointwiseConvolutionAndMatrixProductShareAKey) {
  EXPECT_EQ(ToString(Layer({1, 7, 7})), ToString(Layer({49})));
  EXPECT_NE(WorkloadKey(Layer({49})), WorkloadKey(Layer({48})));
}

// Stored records are found by this text's hash, so a change to it needs a new version.
TEST(CanonicalizeTest, TheCanonicalFormIsStable) {
  EXPECT_EQ(ToString(Layer({49})), R"(hone-workload 1
symbols 0
input t0: float32[49, 16]
constant t1: float32[16, 16]
temporary t2: float32[49, 16]
output t3: float32[49, 16]
s0: t2 over [16] from 0f = (acc0 + (t0[i0, i2] * t1[i1, i2]))
s1: t3 = max(t2[i0, i1], 0f)
)");
}

TEST(CanonicalizeTest, ARowsScaleMovesAfterAProduct) {
  const auto scaled_along = [](int axis) {
    WorkloadBuilder builder;
    const TensorRef x = builder.Input(kF32, {4, 4});
    const TensorRef scale = builder.Input(kF32, {4});
    const TensorRef v = builder.Input(kF32, {4, 3});
    const TensorRef scaled =
        builder.Compute({4, 4}, [&](const Indices& i) { return x(i) * scale({i[axis]}); });
    builder.Output(builder.Reduce(kAdd, {4, 3}, {4}, [&](const Indices& i, const Indices& r) {
      return scaled({i[0], r[0]}) * v({r[0], i[1]});
    }));
    return ToString(Canonicalize(std::move(builder).Finish()));
  };
  EXPECT_THAT(scaled_along(0), testing::HasSubstr("s1: t4 = (t3[i0, i1] * t1[i0])"));
  EXPECT_THAT(scaled_along(1), testing::HasSubstr("s0: t3 = (t0[i0, i1] * t1[i1])"));
}

TEST(CanonicalizeTest, RepeatedSquaringDoesNotExplode) {
  WorkloadBuilder builder;
  TensorRef x = builder.Input(kF32, {5});
  for (int step = 0; step < 60; ++step) {
    x = builder.Compute({5}, [&](const Indices& i) { return x(i) * x(i); });
  }
  builder.Output(x);
  for (const Stage& stage : Canonicalize(std::move(builder).Finish()).stages) {
    EXPECT_LT(stage.values[0].size(), 5000);
  }
}

TEST(WorkloadTest, FindsTheBoxOfABorder) {
  WorkloadBuilder builder;
  builder.Pad(builder.Input(kF32, {4, 5}), {1, 0}, {2, 3}, Constant(kF32, 7));
  const std::optional<Padding> padding = MatchPadding(builder.workload().stages[0]);
  ASSERT_TRUE(padding.has_value());
  EXPECT_EQ(ToString(padding->low), "1, 0");
  EXPECT_EQ(ToString(padding->high), "5, 5");
}

TEST(WorkloadTest, VerifierNamesAStrayAxis) {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(kF32, {4});
  builder.Compute({4}, [&](const Indices&) { return x({Axis(1)}); });
  EXPECT_THAT(Verify(builder.workload()).message(), HasSubstr("i1 is ill-typed or out of scope"));
}

TEST(ArrayTest, MismatchFollowsTheRule) {
  const auto floats = [](std::vector<double> v) { return Array::FromFloats(kF32, {2}, v); };
  const double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_EQ(DescribeMismatch(floats({300, 400.04}), floats({300, 400})), "");
  EXPECT_NE(DescribeMismatch(floats({300, 400.06}), floats({300, 400})), "");
  EXPECT_EQ(DescribeMismatch(floats({nan, 1}), floats({nan, 1})), "");
  EXPECT_THAT(DescribeMismatch(floats({1, nan}), floats({1, 1})), HasSubstr("element 1"));
}

}  // namespace
}  // namespace hone
