#include "compiler/tensor/size.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/random.h"
#include "support/testing.h"

namespace hone {
namespace {

// A formula, and what plain integers give for it.
struct Sample {
  Size formula;
  int64_t value = 0;
};

Sample RandomSample(std::span<const int64_t> symbols, int depth, Random& random) {
  if (depth == 0) {
    const auto id = static_cast<int>(random.Below(4));
    const int64_t constant = random.Below(10) - 3;
    return id == 3 ? Sample{constant, constant}
                   : Sample{Size::Of(Symbol(id, 8, /*is_signed=*/id == 2)), symbols[id]};
  }
  const auto [a, x] = RandomSample(symbols, depth - 1, random);
  const auto [b, y] = RandomSample(symbols, static_cast<int>(random.Below(depth)), random);
  const auto quotient =
      y == 0 ? 0
             : static_cast<int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
  const std::array<Sample, 8> choices = {{{a + b, x + y},
                                          {a - b, x - y},
                                          {a * b, x * y},
                                          {FloorDiv(a, b), quotient},
                                          {Min(a, b), std::min(x, y)},
                                          {Max(a, b), std::max(x, y)},
                                          {a.IfPositive(b, a + 1), x > 0 ? y : x + 1},
                                          {a.IfZero(b, a), x == 0 ? y : x}}};
  return random.Pick(choices);
}

TEST(SizeTest, FormulasKeepTheirValuesAndBoundsHold) {
  Random random(5);
  int bounded = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Shape symbols = {random.Below(10), random.Below(3), random.Below(11) - 5};
    const auto [formula, value] = RandomSample(symbols, 3, random);
    SCOPED_TRACE(ToString(formula));
    ASSERT_EQ(formula.Substituted(Sizes(symbols)).value(), value);
    ASSERT_EQ(EvaluateExtent(formula, symbols), value);
    ASSERT_TRUE(Size::Of(formula) == formula);
    ASSERT_FALSE(formula.IsAtLeast(value + 1) || formula.IsAtMost(value - 1));
    bounded += !formula.IsFixed() && formula.IsAtLeast(0) ? 1 : 0;
  }
  EXPECT_GT(bounded, 100);
}

TEST(SizeTest, EqualPolynomialsCompareEqual) {
  const Size n = Size::Of(Symbol(0));
  const Size m = Size::Of(Symbol(1));
  EXPECT_TRUE((n + m) * (n - m) == n * n - m * m);
  EXPECT_TRUE((n * m * 6 + m * 3).DividedExactly(m * 3) == n * 2 + 1);
  EXPECT_TRUE(FloorDiv(FloorDiv(n + 1, 2) + 1, 2) == FloorDiv(n + 3, 4));
  EXPECT_TRUE(Size::Broadcast(Size::Broadcast(n, m), n) == Size::Broadcast(m, n));
  EXPECT_FALSE((n + 1).DividedExactly(2).has_value());
}

}  // namespace
}  // namespace hone
