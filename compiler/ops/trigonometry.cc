#include "compiler/ops/trigonometry.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "support/status.h"

namespace hone::ops {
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

// The fraction of 1 / pi, in digits of 24 bits: enough for the largest float64.
constexpr int kDigitBits = 24;
constexpr std::array<int32_t, 46> kInversePi = {
    0x517cc1, 0xb72722, 0x0a94fe, 0x13abe8, 0xfa9a6e, 0xe06db1, 0x4acc9e, 0x21c820,
    0xff28b1, 0xd5ef5d, 0xe2b0db, 0x92371d, 0x2126e9, 0x700324, 0x977504, 0xe8c90e,
    0x7f0ef5, 0x8e5894, 0xd39f74, 0x411afa, 0x975da2, 0x4274ce, 0x38135a, 0x2fbf20,
    0x9cc8eb, 0x1cc1a9, 0x9cfa4e, 0x422fc5, 0xdefc94, 0x1d8ffc, 0x4bffef, 0x02cc07,
    0xf79788, 0xc5ad05, 0x368fb6, 0x9b3f67, 0x93e584, 0xdba7a3, 0x1fb34f, 0x2ff516,
    0xba93dd, 0x63f5f2, 0xf8bd9e, 0x839cfb, 0xc52949, 0x7535fd};

// An angle of a few radians that differs from a huge `x` by whole turns (Payne and Hanek's method).
// Products of x's parts and a digit are exact, and the leading digits add only whole turns.
TensorRef WithoutWholeTurns(OpCall& call, const TensorRef& given) {
  constexpr int kDigitsUsed = 6;
  constexpr double kHuge = 0x1p26;
  const bool is_double = given.type == DType::kFloat64;
  const int precision = is_double ? 53 : 24;
  const int most_skipped = ((is_double ? 1024 : 128) - precision - 1) / kDigitBits;
  const auto bits = [](const Expr& x) { return Bitcast(DType::kInt64, Cast(DType::kFloat64, x)); };
  const TensorRef skipped = Map(call, given, [&](const Expr& x) {
    const Expr exponent = Binary(ExprKind::kAnd, Binary(ExprKind::kShiftRight, bits(x), 52), 2047);
    // A multiplication and a shift divide by 24, which vectors cannot.
    const Expr excess = Max(exponent - (1022 + precision + 1), 0);
    return Min(Binary(ExprKind::kShiftRight, excess * 2731, 16), most_skipped);
  });
  return call.builder().Compute(given.shape, [&](const Indices& i) {
    const Expr x = Cast(DType::kFloat64, given(i));
    const Expr scaled = x * Bitcast(DType::kFloat64, Binary(ExprKind::kShiftLeft,
                                                            1023 - skipped(i) * kDigitBits, 52));
    const Expr high =
        Bitcast(DType::kFloat64, Binary(ExprKind::kAnd, bits(scaled), -(int64_t{1} << 27U)));
    Expr turns = Double(0);
    for (int place = 0; place < kDigitsUsed; ++place) {
      const auto digit = [&](int skip) {
        return Double(std::ldexp(kInversePi[skip + place], -kDigitBits * (place + 1) - 1));
      };
      Expr factor = digit(0);
      for (int skip = 1; skip <= most_skipped; ++skip)
        factor = Select(Equal(skipped(i), skip), digit(skip), factor);
      const auto add = [&](const Expr& part) {
        turns = turns + (part * factor - Unary(ExprKind::kRoundEven, part * factor));
      };
      add(high);
      if (is_double) add(scaled - high);
    }
    return Select(Less(Unary(ExprKind::kAbs, x), Double(kHuge)), x,
                  turns * Double(2 * std::numbers::pi));
  });
}

}  // namespace

absl::Status DefineSineOrCosine(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kFloats));
  // Pi in parts. The first two have 26 bits, so their multiples are exact.
  constexpr double kHigh = 0x1.921fb5p+1;
  constexpr double kMiddle = 0x1.110b46p-25;
  constexpr double kLow = 0x1.1a62633145c07p-53;
  const double phase = call.op() == Op::kCos ? 0.5 : 0;
  const TensorRef modest =
      call[0].type == DType::kFloat16 ? call[0] : WithoutWholeTurns(call, call[0]);
  const TensorRef angle = Map(call, modest, [&](const Expr& given) {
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

}  // namespace hone::ops
