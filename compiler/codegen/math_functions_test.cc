#include "compiler/codegen/math_functions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <type_traits>
#include <utility>
#include <vector>

#include "compiler/tensor/expr.h"
#include "support/testing.h"

namespace hone::codegen {
namespace {

using enum ExprKind;

// Evaluates an expansion as a processor would, each shared node once.
class Evaluator {
 public:
  Evaluator(ExprKind kind, DType type, bool fused) : fused_(fused) {
    std::vector<Expr> operands = {Accumulator(0, type)};
    if (kind == kPow) operands.push_back(Accumulator(1, type));
    Add(ExpandMathFunction(kind, operands));
  }

  int operations() const {
    return std::ranges::count_if(
        steps_, [](const Step& step) { return !step.operands.empty() && !step.expr.Is(kBitcast); });
  }

  double operator()(double x, double y) {
    for (Step& step : steps_) {
      if (step.expr.Is(kAccumulator)) {
        step.real = step.expr.id() == 0 ? x : y;
      } else if (step.expr.type() == DType::kFloat32) {
        step.real = Real<float, int32_t>(step);
      } else if (step.expr.type() == DType::kFloat64) {
        step.real = Real<double, int64_t>(step);
      } else {
        step.integer = WrapInteger(step.expr.type(), Integer(step));
      }
    }
    return steps_.back().real;
  }

 private:
  struct Step {
    Expr expr;
    std::vector<int> operands;
    double real = 0;
    int64_t integer = 0;
  };

  int Add(const Expr& expr) {
    const auto known =
        std::ranges::find_if(steps_, [&](const Step& step) { return step.expr.IsSameNode(expr); });
    if (known != steps_.end()) return known - steps_.begin();
    Step step{.expr = expr};
    for (const Expr& operand : expr.operands()) step.operands.push_back(Add(operand));
    steps_.push_back(std::move(step));
    return steps_.size() - 1;
  }

  // Any step will do for an operand that does not exist.
  const Step& Operand(const Step& step, size_t i) const {
    return steps_[i < step.operands.size() ? step.operands[i] : 0];
  }

  template <typename T, typename Bits>
  T Real(const Step& step) const {
    const Step& first = Operand(step, 0);
    const T a = first.real, b = Operand(step, 1).real, c = Operand(step, 2).real;
    switch (step.expr.kind()) {
      case kFloat:
        return step.expr.float_value();
      case kCast:
        return IsFloat(first.expr.type()) ? a : first.integer;
      case kBitcast:
        return std::bit_cast<T>(static_cast<Bits>(first.integer));
      case kSelect:
        return first.integer ? b : c;
      case kAdd:
        return a + b;
      case kSub:
        return a - b;
      case kMul:
        return a * b;
      case kDiv:
        return a / b;
      case kMin:
        return b < a ? b : a;
      case kMax:
        return b > a ? b : a;
      case kNeg:
        return -a;
      case kAbs:
        return std::abs(a);
      case kRoundEven:
        return std::nearbyint(a);
      case kFma: {
        const T product = a * b;
        return fused_ ? std::fma(a, b, c) : product + c;
      }
      default:
        ADD_FAILURE() << Spelling(step.expr.kind());
        return 0;
    }
  }

  int64_t Integer(const Step& step) const {
    const Step& a = Operand(step, 0);
    const Step& b = Operand(step, 1);
    switch (step.expr.kind()) {
      case kInt:
        return step.expr.int_value();
      case kBitcast:
        return a.expr.type() == DType::kFloat64
                   ? std::bit_cast<int64_t>(a.real)
                   : std::bit_cast<int32_t>(static_cast<float>(a.real));
      case kSub:
        return static_cast<uint64_t>(a.integer) - b.integer;
      case kShiftLeft:
        return a.integer << b.integer;
      case kShiftRight:
        return a.integer >> b.integer;
      case kLess:
        return IsFloat(a.expr.type()) ? a.real < b.real : a.integer < b.integer;
      case kEqual:
        return a.real == b.real;
      case kAnd:
        return a.integer & b.integer;
      case kOr:
        return a.integer | b.integer;
      case kNot:
        return !a.integer;
      default:
        ADD_FAILURE() << Spelling(step.expr.kind());
        return 0;
    }
  }

  bool fused_;
  std::vector<Step> steps_;
};

long double Reference(ExprKind kind, long double x, long double y) {
  switch (kind) {
    case kExp:
      return std::exp(x);
    case kLog:
      return std::log(x);
    case kPow:
      return std::pow(x, y);
    case kErf:
      return std::erf(x);
    case kTanh:
      return std::tanh(x);
    default:
      return 1 / (1 + std::exp(-x));
  }
}

// Every pair of special values, then random pairs at every scale.
template <typename T>
std::vector<std::pair<T, T>> Samples() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> special = {0,
                            0.5,
                            1,
                            2,
                            3,
                            1e7 + 1,
                            Limits::denorm_min(),
                            Limits::min(),
                            Limits::max(),
                            Limits::infinity(),
                            Limits::quiet_NaN()};
  const T overflow = std::log(Limits::max());
  special.insert(special.end(), {overflow, std::nextafter(overflow, T{0}),
                                 std::nextafter(overflow, Limits::max())});
  std::vector<std::pair<T, T>> samples;
  for (T x : special) {
    for (T y : special) samples.insert(samples.end(), {{x, y}, {-x, y}, {x, -y}, {-x, -y}});
  }
  std::mt19937_64 random(1);
  std::uniform_real_distribution<T> unit(-1, 1);
  for (int i = 0; i < 20000; ++i) {
    const int exponent = unit(random) * Limits::max_exponent;
    samples.push_back({std::ldexp(unit(random), exponent), unit(random)});
    samples.push_back({2 * unit(random), overflow * unit(random)});
    samples.push_back({10 * unit(random), std::round(20 * unit(random))});
    samples.push_back({(overflow + 5) * unit(random), 3 * unit(random)});
  }
  return samples;
}

template <typename T>
void ExpectMatchesLibm(ExprKind kind, double bound) {
  constexpr DType kType = std::is_same_v<T, float> ? DType::kFloat32 : DType::kFloat64;
  const bool saturates = kind == kErf || kind == kTanh || kind == kSigmoid;
  for (bool fused : {true, false}) {
    Evaluator evaluate(kind, kType, fused);
    for (auto [x, y] : Samples<T>()) {
      const double actual = evaluate(x, y);
      const long double exact = Reference(kind, x, y);
      const T rounded = exact;
      const auto where = [&] {
        return testing::Message() << "at " << x << ", " << y << (fused ? ", fused" : "") << ": "
                                  << actual;
      };
      if (std::isnan(rounded)) {
        ASSERT_TRUE(std::isnan(actual)) << where();
        continue;
      }
      ASSERT_EQ(std::signbit(actual), std::signbit(rounded)) << where();
      ASSERT_TRUE(!saturates || std::abs(actual) <= 1) << where();
      if (std::isinf(rounded) || std::isinf(x) || x == 0) {
        ASSERT_EQ(actual, rounded) << where();
      } else if (const T tiny = 2 * std::numeric_limits<T>::min(); std::abs(exact) < tiny) {
        ASSERT_LE(std::abs(actual), tiny) << where();
      } else {
        const bool magnified = kind == kPow && kType == DType::kFloat64;
        const double slack = magnified ? 1 + std::abs(std::log(std::abs(exact))) : 1;
        ASSERT_LE(std::abs(actual / exact - 1), bound * slack) << where();
      }
    }
  }
}

void ExpectWithin(ExprKind kind, double float32_bound, double float64_bound) {
  EXPECT_TRUE(IsMathFunction(kind));
  ExpectMatchesLibm<float>(kind, float32_bound);
  ExpectMatchesLibm<double>(kind, float64_bound);
}

TEST(MathFunctionsTest, Exp) { ExpectWithin(kExp, 2e-7, 4e-16); }
TEST(MathFunctionsTest, Sigmoid) { ExpectWithin(kSigmoid, 3e-7, 6e-16); }
TEST(MathFunctionsTest, Tanh) { ExpectWithin(kTanh, 6e-7, 6e-16); }
TEST(MathFunctionsTest, Erf) { ExpectWithin(kErf, 6e-7, 6e-16); }
TEST(MathFunctionsTest, Log) { ExpectWithin(kLog, 2e-7, 4e-16); }
TEST(MathFunctionsTest, Pow) { ExpectWithin(kPow, 7e-8, 4e-16); }

TEST(MathFunctionsTest, InstructionsAreNotExpanded) { EXPECT_FALSE(IsMathFunction(kSqrt)); }

TEST(MathFunctionsTest, ActivationsStayShort) {
  for (ExprKind kind : {kExp, kSigmoid, kTanh, kErf}) {
    EXPECT_LE(Evaluator(kind, DType::kFloat32, true).operations(), 15) << Spelling(kind);
  }
}

}  // namespace
}  // namespace hone::codegen
