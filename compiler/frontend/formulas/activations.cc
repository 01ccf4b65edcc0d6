#include "compiler/frontend/formulas/activations.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace hone::frontend {
namespace {

using enum Op;

}  // namespace

Term BelowZero(const Term& x, const Term& negative) { return (x < 0.0).Choose(negative, x); }

Term ExponentialUnit(const Term& x, const Term& exponent, double alpha) {
  return BelowZero(x, (exponent.Apply(kExp) - 1.0) * alpha);
}

Term GeluByTanh(const Term& x) {
  const double scale = std::sqrt(2 / std::numbers::pi);
  const Term tanh = (x * (x * x * (0.044715 * scale) + scale)).Apply(kTanh);
  const Term half = x * 0.5;
  return half * (tanh + 1.0);
}

Term UnitRamp(const Term& x, double slope, double offset) {
  return (x * slope + offset).Apply(kClip, {{"a_min", 0.0}, {"a_max", 1.0}});
}

// As max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
Term SoftRectified(const Term& x) {
  const Term decay = (-x.Apply(kAbs)).Apply(kExp);
  return x.Apply(kRelu) + (decay + 1.0).Apply(kLog);
}

Term Shrunk(const Term& x, double bound, double bias) {
  return (x < -bound).Choose(x + bias, (x > bound).Choose(x - bias, 0));
}

// f(x) / x is smooth near 0, so its value at a neighbour of x, where nothing cancels, will do.
Term LogOfOnePlus(const Term& x) {
  if (!x.ok()) return x;
  const Term wide = x.Cast(DType::kFloat64);
  const Term sum = wide + 1;
  const Term near_zero = sum.Equals(1).Choose(wide, sum.Apply(kLog) * (wide / (sum - 1)));
  return (wide < 1).Choose(near_zero, sum.Apply(kLog)).Cast(x->dtype());
}

Term ExpMinusOne(const Term& x) {
  if (!x.ok()) return x;
  const Term wide = x.Cast(DType::kFloat64);
  const Term power = wide.Apply(kExp);
  const Term near_zero = power.Equals(1).Choose(wide, (power - 1) * (wide / power.Apply(kLog)));
  return (wide.Apply(kAbs) < 1).Choose(near_zero, power - 1).Cast(x->dtype());
}

Term HasSignBit(const Term& x) {
  if (!x.ok() || !IsFloat(x->dtype())) return x.Cast(DType::kInt64) < 0;
  return x.Cast(DType::kFloat32).Apply(kReinterpret, {{"dtype", DType::kInt32}}) < 0;
}

Term AngleOf(const Term& y, const Term& x) {
  const Term height = y.Apply(kAbs);
  const Term width = x.Apply(kAbs);
  const Term slope = height.Equals(width).Choose(height.Apply(kSign), height / width);
  const Term acute = slope.Apply(kAtan);
  const Term size = HasSignBit(x).Choose(std::numbers::pi - acute, acute);
  return HasSignBit(y).Choose(-size, size);
}

double LargestFinite(DType type) {
  if (type == DType::kFloat16) return 0x1.ffcp15;
  if (type == DType::kBFloat16) return 0x1.fep127;
  if (type == DType::kFloat32) return std::numeric_limits<float>::max();
  return std::numeric_limits<double>::max();
}

}  // namespace hone::frontend
