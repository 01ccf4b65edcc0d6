#include "compiler/frontend/tflite/integers.h"

#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/formulas/quantized_terms.h"
#include "compiler/frontend/tflite/call.h"

namespace hone::frontend::tflite {
namespace {

using enum Op;

// A scalar if they are all the same.
template <typename Number>
Term Parameters(const Term& x, DType type, const std::vector<Number>& values, int64_t axis) {
  NetworkWriter& writer = x.writer();
  const std::vector<double> reals(values.begin(), values.end());
  if (std::ranges::count(reals, reals.at(0)) == std::ssize(reals))
    return {writer, writer.Scalar(type, reals[0])};
  const Term vector(writer, writer.Constant(Array::FromFloats(type, {std::ssize(reals)}, reals)));
  return vector.AlongAxis(Must(ResolveAxis(axis, RankOf(x))), RankOf(x));
}

Term ForEachMultiplier(const Term& x, const std::vector<Multiplier>& multipliers,
                       absl::FunctionRef<int64_t(const Multiplier&)> value) {
  Ints values;
  for (const Multiplier& multiplier : multipliers) values.push_back(value(multiplier));
  return Parameters(x, DType::kInt32, values, -1);
}

int RightShiftOf(const Multiplier& multiplier) { return std::max(-multiplier.exponent, 0); }
// Where no negative result matters, its halves may go either way, which takes fewer steps.
Term RescaledPlus(const Term& steps, const std::vector<Multiplier>& multipliers, int64_t zero,
                  bool keeps_negatives) {
  const auto each = [&](absl::FunctionRef<int64_t(const Multiplier&)> value) {
    return ForEachMultiplier(steps, multipliers, value);
  };
  const int largest = std::ranges::max(multipliers, {}, &Multiplier::exponent).exponent;
  const Term raised =
      largest > 0 ? steps.With(kLeftShift,
                               each([](const Multiplier& m) { return std::max(m.exponent, 0); }))
                  : steps;
  // A sum may be too large to double. Twice the fraction wraps, unless it is a mean's small one.
  const int64_t wrap = multipliers[0].fraction >> 30U << 32U;
  Term high =
      raised.With(kMultiplyHigh, each([&](const Multiplier& m) { return 2 * m.fraction - wrap; }));
  if (wrap != 0) high = high + raised;

  if (keeps_negatives && std::ranges::max(multipliers, {}, RightShiftOf).exponent < 0) {
    const Term minus_one = high.With(kRightShift, 31);
    const bool all_shift = RightShiftOf(std::ranges::min(multipliers, {}, RightShiftOf)) > 0;
    high =
        high + (all_shift ? minus_one : minus_one.With(kBitwiseAnd, each([](const Multiplier& m) {
                                                         return m.exponent < 0 ? -1 : 0;
                                                       })));
  }
  // The shift stops at halves, since adding a half before it could overflow.
  if (largest >= 0) high = high * each([](const Multiplier& m) { return m.exponent < 0 ? 1 : 2; });
  const Term halves = high.With(
      kRightShift, each([](const Multiplier& m) { return std::max(RightShiftOf(m) - 1, 0); }));
  return (halves + (1 + 2 * zero)).With(kRightShift, 1);
}

}  // namespace

std::pair<int64_t, int64_t> IntegerBounds(const TensorInfo& tensor, int activation) {
  const DType type = Must(tensor.type);
  const auto quantized = [&](double bound) {
    const float steps =
        std::round(static_cast<float>(bound) / static_cast<float>(tensor.scaling.scales.at(0)));
    return static_cast<int64_t>(
        std::clamp<double>(steps + static_cast<double>(tensor.scaling.zeros[0]),
                           static_cast<double>(Lowest(type).int_value()),
                           static_cast<double>(Highest(type).int_value())));
  };
  Expect(tensor.scaling.scales.at(0) > 0, "its result has a scale of 0");
  const auto [low, high] = BoundsOf(activation);
  return {quantized(low), quantized(high)};
}

Term ToReals(const Term& integers, const Scaling& scaling) {
  const auto spread = [&](const auto& values) {
    return Parameters(integers, DType::kFloat32, values, scaling.axis);
  };
  const Term scale = spread(scaling.scales);
  if (ByteWidth(ElementTypeOf(integers)) > 2)
    return (integers.Cast(DType::kFloat32) - spread(scaling.zeros)) * scale;
  return Dequantize(integers, scale, spread(scaling.zeros));
}

Term FromReals(const Term& reals, const TensorInfo& tensor) {
  const DType type = Must(tensor.type);
  if (!tensor.IsQuantized() || !IsFloat(ElementTypeOf(reals))) return reals.Cast(type);
  const auto spread = [&](const auto& values) {
    return Parameters(reals, reals->dtype(), values, tensor.scaling.axis);
  };
  return ((reals / spread(tensor.scaling.scales)).Apply(kRound) + spread(tensor.scaling.zeros))
      .Cast(type);
}

Term ZeroOf(const Term& x, const TensorInfo& tensor) {
  return x.Like(tensor.IsQuantized() ? tensor.scaling.zeros[0] : 0);
}

bool IsPlainBytes(const TensorInfo& tensor) {
  return tensor.scaling.scales.size() == 1 && ByteWidth(Must(tensor.type)) == 1;
}

Term Steps(const Term& integers, const Scaling& scaling) {
  return integers.With(kSubtractZero,
                       Parameters(integers, DType::kInt32, scaling.zeros, scaling.axis));
}

Multiplier::Multiplier(double real) {
  // Beyond this, a sum of 16 bits would overflow.
  constexpr double kLargest = 0x1p14;
  RefuseIf(!(real < kLargest), "scales in a ratio of ", real);
  fraction = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
  if (fraction > INT32_MAX) {
    fraction /= 2;
    ++exponent;
  }
  if (real == 0 || exponent < -31) {  // Then every result is 0.
    fraction = int64_t{1} << 30U;
    exponent = -32;
  }
}

int64_t Multiplier::Times(int64_t steps) const {
  const int64_t high = ((steps << std::max(exponent, 0)) * fraction + (1 << 30)) >> 31;
  if (exponent >= 0) return high;
  return (high - (high < 0 ? 1 : 0) + (int64_t{1} << (-exponent - 1))) >> -exponent;
}

Term Rescaled(const Term& steps, const std::vector<Multiplier>& multipliers) {
  return RescaledPlus(steps, multipliers, 0, /*keeps_negatives=*/true);
}

Term Clamped(const Term& integers, const TensorInfo& tensor, int activation) {
  const auto [low, high] = IntegerBounds(tensor, activation);
  return (activation == 0 && ElementTypeOf(integers) == Must(tensor.type)
              ? integers
              : integers.Clamp(low, high))
      .Cast(Must(tensor.type));
}

Term Requantized(const Term& steps, const std::vector<Multiplier>& multipliers,
                 const TensorInfo& tensor, int activation) {
  const int64_t zero = tensor.scaling.zeros.at(0);
  return Clamped(
      RescaledPlus(steps, multipliers, zero, IntegerBounds(tensor, activation).first < zero),
      tensor, activation);
}

Term RequantizedExactly(const Term& steps, const std::vector<Multiplier>& multipliers,
                        const TensorInfo& tensor, int activation) {
  const auto each = [&](absl::FunctionRef<int64_t(const Multiplier&)> value) {
    return ForEachMultiplier(steps, multipliers, value).Cast(DType::kInt64);
  };
  // All but the last step of the shift. A negative half must fall just short.
  const Term halves =
      (steps.Cast(DType::kInt64) * each([](const Multiplier& m) { return m.fraction; }) +
       steps.With(kRightShift, 31).Cast(DType::kInt64))
          .With(kRightShift, each([](const Multiplier& m) { return 30 - m.exponent; }));
  const bool may_grow = std::ranges::max(multipliers, {}, &Multiplier::exponent).exponent >= 0;
  return Clamped(
      ((may_grow ? halves : halves.Cast(DType::kInt32)) + (1 + 2 * tensor.scaling.zeros.at(0)))
          .With(kRightShift, 1),
      tensor, activation);
}

Term Rescaled(const Term& bytes, const TensorInfo& from, const TensorInfo& to, int activation) {
  if (from.scaling == to.scaling && from.type == to.type) return Clamped(bytes, to, activation);
  return Requantized(Steps(bytes, from.scaling),
                     {Multiplier(from.scaling.scales.at(0) / to.scaling.scales.at(0))}, to,
                     activation);
}

}  // namespace hone::frontend::tflite
