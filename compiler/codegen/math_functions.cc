#include "compiler/codegen/math_functions.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <span>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "compiler/tensor/dtype.h"
#include "compiler/tensor/expr.h"

namespace hone::codegen {
namespace {

// Coefficients run from the constant term up. Each set is a least-squares fit at Chebyshev nodes,
// weighted by the relative error that it causes in the whole function. Quotients were linearised
// and refitted with the last denominator. The float32 sets were then reweighted towards minimax by
// Lawson's iteration. A leading 1 was held fixed.
using Coefficients = std::span<const double>;

// e^r for |r| <= ln(2) / 2.
constexpr double kExp32[] = {1, 0.999999702, 0.499991447, 0.166676402, 0.0418983884, 0.00829022937};
constexpr double kExp64[] = {1,
                             1,
                             0.5000000000000013,
                             0.1666666666666605,
                             0.04166666666651496,
                             0.008333333333614483,
                             0.0013888888947065406,
                             0.00019841269328401594,
                             2.480148991929149e-05,
                             2.755770861149151e-06,
                             2.7631286320738424e-07,
                             2.496848384116264e-08};

// r coth(r / 2) as a function of r^2, for |r| <= ln(2) / 2.
constexpr double kCoth32[] = {2, 0.166666167, -0.00276589705};
constexpr double kCoth64[] = {2,
                              0.1666666666666655,
                              -0.0027777777776669087,
                              6.613756244570135e-05,
                              -1.6533832433306544e-06,
                              4.1359037313117086e-08};

// (2 atanh(s) - 2s) / s^3 as a function of s^2, for |s| <= 3 - 2 sqrt(2).
constexpr double kLog32[] = {0.666667759, 0.399775416, 0.29871729};
constexpr double kLog64[] = {0.6666666666666725, 0.39999999999468133, 0.28571428731411724,
                             0.2222219962896228, 0.18183512376532987, 0.1531531795626168,
                             0.1478379157865488};

// f(x) / x as a quotient of polynomials in x^2, for |x| <= limit.
struct OddFit {
  double limit;
  Coefficients numerator;
  Coefficients denominator;
};

constexpr double kTanhNumerator32[] = {1, 0.12908569, 0.00293233083, 1.12202206e-05};
constexpr double kTanhDenominator32[] = {1, 0.46241802, 0.0237399321, 0.000235988569,
                                         2.39163995e-07};
constexpr OddFit kTanh32{8.25, kTanhNumerator32, kTanhDenominator32};

constexpr double kTanhNumerator64[] = {1, 0.13325537420031836, 0.0034093624673086575,
                                       1.7603344228766257e-05};
constexpr double kTanhDenominator64[] = {1, 0.46658870753365167, 0.025605598311859965,
                                         0.00030922907860862997, 4.859153947748564e-07};
constexpr OddFit kTanh64{1, kTanhNumerator64, kTanhDenominator64};

constexpr double kErfNumerator32[] = {1.12837899, 0.28011781, 0.0624381416, 0.00705856923,
                                      0.000259240798};
constexpr double kErfDenominator32[] = {1,           0.58157599,    0.149220198,
                                        0.021593459, 0.00177928363, 1.56650876e-05};
constexpr OddFit kErf32{3.75, kErfNumerator32, kErfDenominator32};

constexpr double kErfNumerator64[] = {1.1283791670955126, 0.14214858302388625, 0.04530444781981895,
                                      0.0018273348400965111, 0.00019497428919872272};
constexpr double kErfDenominator64[] = {1,
                                        0.459309235024058,
                                        0.09325309984205066,
                                        0.010582400258193046,
                                        0.0006812527712105201,
                                        2.030024622828847e-05};
constexpr OddFit kErf64{1, kErfNumerator64, kErfDenominator64};

// erfc(x) e^(x^2) for 1 <= x <= kErfcLimit, beyond which erf rounds to 1.
constexpr double kErfcLimit = 6;
constexpr double kErfcNumerator[] = {0.9999998889282606,  1.389969917863374,
                                     0.948772950153965,   0.37315628934709133,
                                     0.08420912620420017, 0.008909642011062818};
constexpr double kErfcDenominator[] = {1,
                                       2.5183479137245586,
                                       2.7904301610111304,
                                       1.7557055431491102,
                                       0.669358215291123,
                                       0.1492528500370373,
                                       0.015792053076100206};

// What exp and log need to know of a floating-point type.
struct Format {
  DType bits;  // The integer type of the same width.
  int fraction_bits;
  int bias;
  // ln(2) as a sum. The high part is so short that its product with any exponent is exact.
  double ln2_high;
  double ln2_low;
  Coefficients exp;
  Coefficients coth;
  Coefficients log;
};

constexpr Format kFormat32{DType::kInt32,          23,     127,     0x1.62e4p-1,
                           1.4286068203094173e-06, kExp32, kCoth32, kLog32};
constexpr Format kFormat64{DType::kInt64,          52,     1023,    0x1.62e42feep-1,
                           1.9082149292705877e-10, kExp64, kCoth64, kLog64};

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

bool IsFloat32(const Expr& x) { return x.type() == DType::kFloat32; }
const Format& FormatOf(const Expr& x) { return IsFloat32(x) ? kFormat32 : kFormat64; }

// A constant of the same type as `x`.
Expr Like(const Expr& x, double value) { return Constant(x.type(), value); }

Expr Abs(const Expr& x) { return Unary(ExprKind::kAbs, x); }
Expr Clamp(const Expr& x, double low, double high) {
  return Min(Max(x, Like(x, low)), Like(x, high));
}
Expr IsWhole(const Expr& x) { return Equal(Unary(ExprKind::kRoundEven, x), x); }

// The polynomial times `factor`, by Horner's rule.
Expr Polynomial(Coefficients coefficients, const Expr& x, double factor = 1) {
  Expr sum = Like(x, factor * coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) {
    sum = Fma(sum, x, Like(x, factor * coefficients[i]));
  }
  return sum;
}

// x = sign * n ln(2) + remainder, where the remainder is at most ln(2) / 2.
struct Reduced {
  Expr remainder;
  Expr power_of_two;  // 2^(n + shift). The caller keeps its exponent field from wrapping.
};

Reduced ReduceByLn2(const Expr& x, int sign, int shift) {
  const Format& format = FormatOf(x);
  // Adding this rounds to an integer, and leaves the power's exponent field in the low bits.
  const Expr shifter = Like(x, std::ldexp(1.5, format.fraction_bits) + format.bias + shift);
  const Expr shifted = Fma(x, Like(x, sign * std::numbers::log2e), shifter);
  const Expr n = shifted - shifter;
  const Expr field =
      Binary(ExprKind::kShiftLeft, Bitcast(format.bits, shifted), format.fraction_bits);
  return {Fma(n, Like(x, -sign * format.ln2_low), Fma(n, Like(x, -sign * format.ln2_high), x)),
          Bitcast(x.type(), field)};
}

// e^x is 2 e^r times 2^(n - 1). Moving that 2 lets n reach bias + 1.
Expr Exp(const Expr& x) {
  using std::numbers::ln2;
  const Format& format = FormatOf(x);
  // At the low end the exponent field is 0, which makes 0; at the high end the product overflows.
  const auto [r, power] =
      ReduceByLn2(Clamp(x, (1 - format.bias) * ln2, (format.bias + 1.25) * ln2), 1, -1);
  return Polynomial(format.exp, r, 2) * power;
}

// With c = r coth(r / 2), e^-r is (c - r) / (c + r). That quotient merges with the sigmoid's own,
// and c needs half the multiplications of e^r.
Expr Sigmoid(const Expr& x) {
  using std::numbers::ln2;
  const Format& format = FormatOf(x);
  // The power is infinite at the low end, and 0 at the high end.
  const auto [r, power] = ReduceByLn2(Clamp(x, -(format.bias + 1) * ln2, format.bias * ln2), -1, 0);
  const Expr c = Polynomial(format.coth, r * r);
  const Expr sum = c + r;
  return sum / Fma(c - r, power, sum);
}

// For finite x > 0. With x = 2^n m and m near 1, log(m) is 2 atanh((m - 1) / (m + 1)).
Expr LogOfPositive(const Expr& x) {
  const Format& format = FormatOf(x);
  const int shift = format.fraction_bits;
  const Expr denormal = Less(x, Like(x, std::ldexp(1, 1 - format.bias)));
  const Expr bits = Bitcast(format.bits, Select(denormal, x * Like(x, std::ldexp(1, shift)), x));

  // Counting exponents from sqrt(1/2) puts m between that and sqrt(2).
  const int64_t sqrt_half =
      (int64_t{format.bias - 2} << shift) + std::llround(std::ldexp(std::numbers::sqrt2, shift));
  const Expr exponent = Binary(ExprKind::kShiftRight, bits - sqrt_half, shift);
  const Expr m = Bitcast(x.type(), bits - Binary(ExprKind::kShiftLeft, exponent, shift));
  const Expr n = Cast(x.type(), exponent) - Select(denormal, Like(x, shift), Like(x, 0));

  // 2s is f - sf. Keeping the exact f apart confines the rounding of s to a small term.
  const Expr f = m - Like(x, 1);
  const Expr s = f / (m + Like(x, 1));
  const Expr square = s * s;
  const Expr log_m = Fma(s, Fma(square, Polynomial(format.log, square), -f), f);
  return Fma(n, Like(x, format.ln2_high), Fma(n, Like(x, format.ln2_low), log_m));
}

Expr Log(const Expr& x) {
  const Expr zero = Like(x, 0);
  const Expr not_positive = Select(Equal(x, zero), Like(x, -kInfinity), Like(x, kNaN));
  return Select(Less(zero, x), Select(Less(x, Like(x, kInfinity)), LogOfPositive(x), x),
                not_positive);
}

Expr Pow(const Expr& x, const Expr& y) {
  // The exponential magnifies the logarithm's error, so float32 needs the spare digits.
  if (IsFloat32(x)) return Cast(x.type(), Pow(Cast(DType::kFloat64, x), Cast(DType::kFloat64, y)));
  const Expr zero = Like(x, 0);
  const Expr one = Like(x, 1);
  const Expr base = Abs(x);
  const Expr magnitude = Select(Or(Equal(base, one), Equal(y, zero)), one, Exp(y * Log(base)));
  const Expr whole = IsWhole(y);
  const Expr odd = And(whole, Not(IsWhole(y * Like(x, 0.5))));
  const Expr sign_bit = Less(Bitcast(FormatOf(x).bits, x), 0);
  const Expr not_real = And(And(Less(x, zero), Less(Like(x, -kInfinity), x)), Not(whole));
  return Select(not_real, Like(x, kNaN), Select(And(sign_bit, odd), -magnitude, magnitude));
}

Expr OddQuotient(const OddFit& fit, const Expr& x, const Expr& square) {
  return x * (Polynomial(fit.numerator, square) / Polynomial(fit.denominator, square));
}

// An odd function that is all but 1 at the fit's limit. Beyond the limit the quotient stays
// constant, so the product passes 1 and is clamped to exactly that.
Expr Saturating(const OddFit& fit, const Expr& x) {
  return Clamp(OddQuotient(fit, x, Min(x * x, Like(x, fit.limit * fit.limit))), -1, 1);
}

// An odd function whose magnitude beyond the fit's limit is 1 - complement.
Expr WithComplement(const OddFit& fit, const Expr& x, const Expr& complement) {
  const Expr magnitude = Like(x, 1) - complement;
  return Select(Less(Abs(x), Like(x, fit.limit)), OddQuotient(fit, x, x * x),
                Select(Less(x, Like(x, 0)), -magnitude, magnitude));
}

Expr Tanh(const Expr& x) {
  if (IsFloat32(x)) return Saturating(kTanh32, x);
  return WithComplement(kTanh64, x, Like(x, 2) * Sigmoid(Abs(x) * Like(x, -2)));
}

Expr Erf(const Expr& x) {
  if (IsFloat32(x)) return Saturating(kErf32, x);
  const Expr a = Min(Abs(x), Like(x, kErfcLimit));
  return WithComplement(
      kErf64, x, Exp(-(a * a)) * Polynomial(kErfcNumerator, a) / Polynomial(kErfcDenominator, a));
}

}  // namespace

bool IsMathFunction(ExprKind kind) {
  using enum ExprKind;
  return kind == kExp || kind == kLog || kind == kPow || kind == kErf || kind == kTanh ||
         kind == kSigmoid;
}

Expr ExpandMathFunction(ExprKind kind, std::span<const Expr> operands) {
  CHECK_EQ(operands.size(), kind == ExprKind::kPow ? 2U : 1U);
  const Expr& x = operands[0];
  CHECK(IsFloat32(x) || x.type() == DType::kFloat64) << DTypeName(x.type());
  switch (kind) {
    case ExprKind::kExp:
      return Exp(x);
    case ExprKind::kLog:
      return Log(x);
    case ExprKind::kPow:
      return Pow(x, operands[1]);
    case ExprKind::kErf:
      return Erf(x);
    case ExprKind::kTanh:
      return Tanh(x);
    case ExprKind::kSigmoid:
      return Sigmoid(x);
    default:
      LOG(FATAL) << Spelling(kind) << " is not a math function";
  }
}

}  // namespace hone::codegen
