// Arithmetic, comparisons and logic. The declared type of a result is the one that it is computed
// in.

#include <limits>
#include <numbers>

#include "compiler/frontend/formulas/activations.h"
#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/torch/operators.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

template <Op kOp>
Value OfTwo(AtenCall& call) {
  return call.Operand(0).With(kOp, call.Operand(1));
}

Term Scaled(AtenCall& call, const Term& x, std::string_view factor) {
  return call[factor].KnownNumber() == 1 || !call.Has(factor) ? x : x * call.Operand(factor);
}

template <Op kOp, int kFirst = 0>
Value Sum(AtenCall& call) {
  return call.Operand(kFirst).With(kOp, Scaled(call, call.Operand(1 - kFirst), "alpha"));
}

template <Op kOp>
Value AddCombined(AtenCall& call) {
  return call.Operand(0) +
         Scaled(call, call.Operand("tensor1"), "value").With(kOp, call.Operand("tensor2"));
}

Term Divisor(AtenCall& call) {
  const bool is_safe = IsFloat(call.work_type()) || call[1].KnownNumber().value_or(0) != 0;
  return is_safe ? call.Operand(1) : NonZeroDivisor(call.Operand(1));
}

Term Truncated(const Term& x) { return (x < 0).Choose(x.Apply(kCeil), x.Apply(kFloor)); }

// From the exact remainder, since a / b may round up to a whole number.
Value FloorQuotient(AtenCall& call) {
  const Term a = call.Operand(0);
  const Term b = Divisor(call);
  if (!IsFloat(call.work_type())) return a.With(kFloorDivide, b);
  const Term rest = a.With(kMod, b);
  const Term whole = ((a - rest) / b).Apply(kRoundEven);
  return b.Equals(0).Choose(a / b, (rest * b.Apply(kSign) < 0).Choose(whole - 1, whole));
}

Value Quotient(AtenCall& call) {
  const std::string rounding = call.Text("rounding_mode");
  if (rounding == "floor") return FloorQuotient(call);
  const Term quotient = call.Operand(0) / Divisor(call);
  return rounding == "trunc" ? Truncated(quotient) : quotient;
}

template <Op kOp>
Value Remainder(AtenCall& call) {
  return call.Operand(0).With(kOp, Divisor(call));
}

Value Power(AtenCall& call) {
  const Term x = call.Operand(0);
  const std::optional<double> exponent = call[1].KnownNumber();
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5 || exponent == -0.5) return x.Apply(exponent > 0 ? kSqrt : kRsqrt);
  return x.With(kPower, call.Operand(1));
}

template <Op kOp>
Value Comparison(AtenCall& call) {
  const DType type = CommonType(call[0], call[1]);
  return Converted(call, call[0], type).With(kOp, Converted(call, call[1], type));
}

template <Op kOp>
Value Logic(AtenCall& call) {
  const Term first = Converted(call, call[0], DType::kBool);
  return kOp == kLogicalNot ? ~first : first.With(kOp, Converted(call, call[1], DType::kBool));
}

template <Op kOp, Op kOnBooleans>
Value Bitwise(AtenCall& call) {
  if (call.result_type() == DType::kBool) return Logic<kOnBooleans>(call);
  return kOp == kBitwiseNot ? OfOne<kOp>(call) : OfTwo<kOp>(call);
}

template <Op kOp>
Value Shift(AtenCall& call) {
  return Shifted(call.Operand(0), kOp, call.Operand(1));
}

Value Clamp(AtenCall& call) {
  const Term raised =
      call.Has("min") ? call.Operand(0).With(kMaximum, call.Operand("min")) : call.Operand(0);
  return call.Has("max") ? raised.With(kMinimum, call.Operand("max")) : raised;
}

Term IsNan(const Term& x) { return x.With(kNotEqual, x); }
Term IsInfinite(const Term& x) {
  return x.Cast(IsFloat(ElementTypeOf(x)) ? x->dtype() : DType::kFloat32).Apply(kIsInf);
}

template <Op kOp>
Value ExtremeOfNumbers(AtenCall& call) {
  const Term a = call.Operand(0);
  const Term b = call.Operand(1);
  return IsNan(a).Choose(b, IsNan(b).Choose(a, a.With(kOp, b)));
}

Value Choice(AtenCall& call, const Value& condition, const Value& then, const Value& otherwise) {
  return call.In(condition).Choose(Converted(call, then, call.result_type()),
                                   Converted(call, otherwise, call.result_type()));
}

Value Where(AtenCall& call) {
  if (call.arguments().size() > 1) return Choice(call, call[0], call[1], call[2]);
  const Term coordinates = CoordinatesOf(PlacesOfNonZero(call.Vector()), ShapeOf(call.Vector()), 0);
  std::vector<Term> rows;
  for (int64_t axis = 0; axis < RankOf(call.Vector()); ++axis)
    rows.push_back(coordinates.At(0, axis));
  return rows;
}

Value Round(AtenCall& call) {
  const int64_t decimals = call.Int("decimals", 0);
  if (decimals == 0) return OfOne<kRoundEven>(call);
  const double power = std::pow(10, std::abs(decimals));
  const Term x = call.Operand(0);
  return decimals > 0 ? (x * power).Apply(kRoundEven) / power
                      : (x / power).Apply(kRoundEven) * power;
}

Value Sign(AtenCall& call) {
  const Term x = call.Operand(0);
  return IsNan(x).Choose(0, x.Apply(kSign));
}

Value ReplaceNonFinite(AtenCall& call) {
  const Term x = call.self();
  if (!IsFloat(x->dtype())) return x;
  const Term largest = call.Of(call.Scalar(x->dtype(), LargestFinite(x->dtype())));
  const auto or_else = [&](std::string_view name, const Term& usual) {
    return call.Has(name) ? x.Like(call.Float(name)) : usual;
  };
  const Term bounded = IsInfinite(x).Choose(
      (x > 0).Choose(or_else("posinf", largest), or_else("neginf", -largest)), x);
  return IsNan(x).Choose(call.Float("nan", 0), bounded);
}

Value IsClose(AtenCall& call) {
  const DType type = IsFloat(ElementTypeOf(call.self())) ? call.self()->dtype() : DType::kFloat32;
  const Term a = Converted(call, call[0], type);
  const Term b = Converted(call, call[1], type);
  const Term distance = (a - b).Apply(kAbs);
  const Term allowed = b.Apply(kAbs) * call.Float("rtol", 1e-5) + call.Float("atol", 1e-8);
  const Term close = a.Equals(b) | (~IsInfinite(distance) & (distance <= allowed));
  return call.Flag("equal_nan") ? close | (IsNan(a) & IsNan(b)) : close;
}

// From the nearer end, so that each end is exact.
Value Interpolated(AtenCall& call) {
  const Term weight = call.Operand("weight");
  const Term way = call.Operand(1) - call.Operand(0);
  return (weight.Apply(kAbs) < 0.5)
      .Choose(call.Operand(0) + weight * way, call.Operand(1) - way * (1 - weight));
}

Value Logit(AtenCall& call) {
  const double margin = call.Float("eps", -1);
  const Term given = call.Operand(0);
  const Term x =
      margin < 0 ? given : (given < margin).Choose(margin, given.With(kMinimum, 1 - margin));
  return (x / (1 - x)).Apply(kLog);
}

Value LogOfAddedExp(AtenCall& call) {
  const Term high = call.Operand(0).With(kMaximum, call.Operand(1));
  const Term low = call.Operand(0).With(kMinimum, call.Operand(1));
  return IsInfinite(high).Choose(high, high + LogOfOnePlus((low - high).Apply(kExp)));
}

Value TimesLog(AtenCall& call) {
  const Term x = call.Operand(0);
  return (x.Equals(0) & ~IsNan(call.Operand(1))).Choose(0, x * call.Operand(1).Apply(kLog));
}

Value CopySign(AtenCall& call) {
  const Term size = call.Operand(0).Apply(kAbs);
  return HasSignBit(call.Operand(1)).Choose(-size, size);
}

Value Sinc(AtenCall& call) {
  const Term angle = call.Operand(0) * std::numbers::pi;
  return angle.Equals(0).Choose(1, angle.Apply(kSin) / angle);
}

Value Hypotenuse(AtenCall& call) {
  const Term a = Converted(call, call[0], DType::kFloat64);
  const Term b = Converted(call, call[1], DType::kFloat64);
  return (a * a + b * b).Apply(kSqrt);
}

Value Step(AtenCall& call) {
  const Term x = call.Operand(0);
  return x.Equals(0).Choose(call.Operand(1), (x > 0).Cast(call.work_type()));
}

Value Extreme(AtenCall& call) {
  return call.op().starts_with("max") ? OfTwo<kMaximum>(call) : OfTwo<kMinimum>(call);
}

}  // namespace

std::vector<AtenOperator> Arithmetic() {
  using enum AtenOperator::Kind;
  return {
      {"add", Sum<kAdd>, "other alpha"},
      {"sub subtract", Sum<kSubtract>, "other alpha"},
      {"rsub", Sum<kSubtract, 1>, "other alpha"},
      {"mul multiply", OfTwo<kMultiply>, "other"},
      {"div divide true_divide", Quotient, "other rounding_mode"},
      {"floor_divide", FloorQuotient, "other"},
      {"remainder", Remainder<kFloorMod>, "other"},
      {"fmod", Remainder<kMod>, "other"},
      {"pow float_power", Power, "exponent"},
      {"addcmul", AddCombined<kMultiply>, "tensor1 tensor2 value"},
      {"addcdiv", AddCombined<kDivide>, "tensor1 tensor2 value"},
      {"maximum minimum", Extreme, "other"},
      {"fmax", ExtremeOfNumbers<kMaximum>, "other"},
      {"fmin", ExtremeOfNumbers<kMinimum>, "other"},
      {"clamp clip clamp_min clamp_max", Clamp, "min max"},
      {"lerp", Interpolated, "end weight"},
      {"abs absolute", OfOne<kAbs>},
      {"neg negative", OfOne<kNegative>},
      {"sign sgn", Sign},
      {"copysign", CopySign, "other"},
      {"heaviside", Step, "values"},
      {"square", [](AtenCall& call) -> Value { return call.Operand(0) * call.Operand(0); }},
      {"reciprocal", [](AtenCall& call) -> Value { return 1 / call.Operand(0); }},
      {"sqrt", OfOne<kSqrt>},
      {"rsqrt", OfOne<kRsqrt>},
      {"hypot", Hypotenuse, "other"},
      {"exp", OfOne<kExp>},
      {"exp2",
       [](AtenCall& call) -> Value {
         return call.Operand(0).Like(2).With(kPower, call.Operand(0));
       }},
      {"expm1 special_expm1", [](AtenCall& call) -> Value { return ExpMinusOne(call.Operand(0)); }},
      {"log", OfOne<kLog>},
      {"log2",
       [](AtenCall& call) -> Value {
         return Converted(call, call[0], DType::kFloat64).Apply(kLog) / std::numbers::ln2;
       }},
      {"log10",
       [](AtenCall& call) -> Value {
         return Converted(call, call[0], DType::kFloat64).Apply(kLog) / std::numbers::ln10;
       }},
      {"log1p special_log1p",
       [](AtenCall& call) -> Value { return LogOfOnePlus(call.Operand(0)); }},
      {"logit", Logit, "eps"},
      {"logaddexp", LogOfAddedExp, "other"},
      {"xlogy", TimesLog, "other"},
      {"erf special_erf", OfOne<kErf>},
      {"erfc special_erfc",
       [](AtenCall& call) -> Value {
         return 1 - Converted(call, call[0], DType::kFloat64).Apply(kErf);
       }},
      {"sin", OfOne<kSin>},
      {"cos", OfOne<kCos>},
      {"sinc", Sinc},
      {"atan", OfOne<kAtan>},
      {"atan2 arctan2",
       [](AtenCall& call) -> Value { return AngleOf(call.Operand(0), call.Operand(1)); }, "other"},
      {"tan asin acos sinh cosh asinh acosh atanh",
       [](AtenCall& call) -> Value { return Transcendental(call.op(), call.Operand(0)); }},
      {"deg2rad",
       [](AtenCall& call) -> Value { return call.Operand(0) * (std::numbers::pi / 180); }},
      {"rad2deg",
       [](AtenCall& call) -> Value { return call.Operand(0) * (180 / std::numbers::pi); }},
      {"floor", OfOne<kFloor>},
      {"ceil", OfOne<kCeil>},
      {"round", Round, "decimals"},
      {"trunc fix", [](AtenCall& call) -> Value { return Truncated(call.Operand(0)); }},
      {"frac",
       [](AtenCall& call) -> Value { return call.Operand(0) - Truncated(call.Operand(0)); }},
      {"nan_to_num", ReplaceNonFinite, "nan posinf neginf", kExact},
      {"eq", Comparison<kEqual>, "other", kExact},
      {"ne not_equal", Comparison<kNotEqual>, "other", kExact},
      {"lt less", Comparison<kLess>, "other", kExact},
      {"le less_equal", Comparison<kLessEqual>, "other", kExact},
      {"gt greater", Comparison<kGreater>, "other", kExact},
      {"ge greater_equal", Comparison<kGreaterEqual>, "other", kExact},
      {"isclose", IsClose, "other rtol atol equal_nan"},
      {"isnan", [](AtenCall& call) -> Value { return IsNan(call.self()); }},
      {"isinf", [](AtenCall& call) -> Value { return IsInfinite(call.self()); }},
      {"isposinf",
       [](AtenCall& call) -> Value { return IsInfinite(call.self()) & ~HasSignBit(call.self()); }},
      {"isneginf",
       [](AtenCall& call) -> Value { return IsInfinite(call.self()) & HasSignBit(call.self()); }},
      {"isfinite",
       [](AtenCall& call) -> Value { return ~(IsInfinite(call.self()) | IsNan(call.self())); }},
      {"signbit", [](AtenCall& call) -> Value { return HasSignBit(call.self()); }},
      {"logical_and", Logic<kLogicalAnd>, "other"},
      {"logical_or", Logic<kLogicalOr>, "other"},
      {"logical_xor", Logic<kLogicalXor>, "other"},
      {"logical_not", Logic<kLogicalNot>},
      {"bitwise_and __and__", Bitwise<kBitwiseAnd, kLogicalAnd>, "other"},
      {"bitwise_or __or__", Bitwise<kBitwiseOr, kLogicalOr>, "other"},
      {"bitwise_xor __xor__", Bitwise<kBitwiseXor, kLogicalXor>, "other"},
      {"bitwise_not", Bitwise<kBitwiseNot, kLogicalNot>},
      {"bitwise_left_shift __lshift__", Shift<kLeftShift>, "other"},
      {"bitwise_right_shift __rshift__", Shift<kRightShift>, "other"},
      {"where nonzero_numpy", Where, "self other", kExact},
      {"masked_fill",
       [](AtenCall& call) { return Choice(call, call["mask"], call["value"], call[0]); },
       "mask value", kExact},
  };
}

}  // namespace hone::frontend::torch
