#include "compiler/ops/trigonometry.h"

#include <cmath>
#include <numbers>

#include "support/status.h"

namespace hone {
namespace {

Expr Double(double value) { return Constant(DType::kFloat64, value); }

TensorRef Map(OpCall& call, const TensorRef& x, absl::FunctionRef<Expr(const Expr&)> formula) {
  return call.builder().Compute(x.shape, [&](const Indices& i) { return formula(x(i)); });
}

// x / divisor(1) - x^3 / divisor(3) + x^5 / divisor(5) and so on, up to the power `degree`.
Expr OddSeries(const Expr& x, int degree, double (*divisor)(int power)) {
  Expr sum = Double(1 / divisor(degree));
  for (int power = degree - 2; power > 0; power -= 2)
    sum = Double(1 / divisor(power)) - x * x * sum;
  return x * sum;
}

double Factorial(int n) { return n <= 1 ? 1 : n * Factorial(n - 1); }

}  // namespace

absl::Status DefineSineOrCosine(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kFloats));
  // Pi in parts. The first two have 26 bits, so their multiples are exact.
  constexpr double kHigh = 0x1.921fb5p+1;
  constexpr double kMiddle = 0x1.110b46p-25;
  constexpr double kLow = 0x1.1a62633145c07p-53;
  const double phase = call.op() == Op::kCos ? 0.5 : 0;
  const TensorRef angle = Map(call, call[0], [&](const Expr& given) {
    const Expr x = Cast(DType::kFloat64, given);
    const Expr turns =
        Unary(ExprKind::kRoundEven, x * Double(std::numbers::inv_pi) + Double(phase));
    const Expr k = turns - Double(phase);
    const Expr rest = x - k * Double(kHigh) - k * Double(kMiddle) - k * Double(kLow);
    const Expr half = turns * Double(0.5);
    const Expr sign = Select(Equal(Unary(ExprKind::kFloor, half), half), Double(1), Double(-1));
    return sign * Min(Max(rest, Double(-2)), Double(2));
  });
  const int degree = call[0].type == DType::kFloat64 ? 21 : 13;
  return call.Return(Map(call, angle, [&](const Expr& x) {
    return Cast(call[0].type, OddSeries(x, degree, Factorial));
  }));
}

// Halves the angle three times, to where the series is short.
absl::Status DefineArctangent(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kFloats));
  constexpr double kNearlyVertical = 1e100;
  TensorRef slope = Map(call, call[0], [](const Expr& x) {
    return Min(Max(Cast(DType::kFloat64, x), Double(-kNearlyVertical)), Double(kNearlyVertical));
  });
  for (int halving = 0; halving < 3; ++halving)
    slope =
        Map(call, slope, [](const Expr& t) { return t / (Unary(ExprKind::kSqrt, t * t + 1) + 1); });
  const int degree = call[0].type == DType::kFloat64 ? 21 : 11;
  return call.Return(Map(call, slope, [&](const Expr& t) {
    return Cast(call[0].type, OddSeries(t, degree, [](int power) { return power / 8.0; }));
  }));
}

}  // namespace hone
