// Reductions, softmax and the normalisations.

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/statistics.h"
#include "compiler/frontend/tflite/integers.h"
#include "compiler/frontend/tflite/operators.h"
#include "compiler/frontend/tflite/operators/windows.h"

namespace hone::frontend::tflite {
namespace {

using enum Op;

constexpr int kKeepsAxes = 0;

// An axis may be named twice.
Ints ReducedAxes(LiteCall& call) {
  Ints axes;
  for (const int64_t axis : RankOf(call.In(0)) == 0 ? Ints() : call.KnownInts(1)) {
    if (std::ranges::count(axes, call.Axis(axis)) == 0) axes.push_back(call.Axis(axis));
  }
  return axes;
}

template <Op kOp>
Results Reduce(LiteCall& call) {
  return call.In(0).Reduce(kOp, ReducedAxes(call), call.Flag(kKeepsAxes));
}

// For bytes, the division joins the multiplier.
Results Mean(LiteCall& call) {
  const Ints axes = ReducedAxes(call);
  Size size = 1;
  for (const int64_t axis : axes) size *= ShapeOf(call.In(0))[axis];
  constexpr int64_t kLongestSum = 1 << 22;
  constexpr double kLargestGain = 256;
  const int64_t count = size.AsInt().value_or(0);
  if (!IsPlainBytes(call.input(0)) || !IsPlainBytes(call.output()) || count < 1 ||
      count > kLongestSum ||
      call.input(0).scaling.scales[0] > kLargestGain * call.output().scaling.scales[0])
    return call.Real(0).Reduce(kMean, axes, call.Flag(kKeepsAxes));
  Multiplier multiplier(call.input(0).scaling.scales[0] / call.output().scaling.scales[0]);
  const int shift =
      std::min(static_cast<int>(std::bit_width<uint64_t>(count)) - 1, 30 + multiplier.exponent);
  multiplier.fraction = (multiplier.fraction << shift) / count;
  multiplier.exponent -= shift;
  return Requantized(
      Steps(call.In(0), call.input(0).scaling).Reduce(kSum, axes, call.Flag(kKeepsAxes)),
      {multiplier}, call.output());
}

template <Op kOp>
Results PlaceOfExtreme(LiteCall& call) {
  const Term x =
      ElementTypeOf(call.In(0)) == DType::kBool ? call.In(0).Cast(DType::kUInt8) : call.In(0);
  return x.Reduce(kOp, {call.Axis(call.KnownInts(1).at(0))});
}

Results Accumulate(LiteCall& call) {
  enum : uint8_t { kIsExclusive, kIsReversed };
  const int64_t axis = call.Axis(call.KnownInts(1).at(0));
  const auto directed = [&](const Term& x) { return call.Flag(kIsReversed) ? x.Reverse(axis) : x; };
  return directed(RunningSum(directed(call.In(0)), axis, false, call.Flag(kIsExclusive)));
}

// Bytes look their exponentials up, as integers whose sum fits its type.
Results Softmax(LiteCall& call) {
  constexpr int64_t kBytes = 256;
  const double beta = call.Float(0);
  const TensorInfo& result = call.output();
  if (!IsPlainBytes(call.input(0)) || !IsPlainBytes(result) ||
      result.scaling.scales[0] != 1.0 / kBytes || !(beta >= 0))
    return (beta == 1 ? call.Real(0) : call.Real(0) * beta).Apply(kSoftmax);
  const Term x = call.In(0);
  const bool is_short = ShapeOf(x).at(RankOf(x) - 1).IsAtMost(kBytes);
  Array powers(is_short ? DType::kInt32 : DType::kInt64, {kBytes});
  for (int64_t below = 0; below < kBytes; ++below) {
    const double power =
        std::exp(-beta * call.input(0).scaling.scales[0] * static_cast<double>(below));
    powers.SetInt(below, std::llround(std::ldexp(power, is_short ? 22 : 36)));
  }
  const Term below = x.Reduce(kMax, {-1}, /*keeps_axes=*/true).With(kSubtractZero, x);
  const Term shares = call.Of(call.Constant(powers)).Take(0, below);
  const Term sum = shares.Reduce(kSum, {-1}, /*keeps_axes=*/true);
  return Clamped((shares * kBytes + sum / 2) / sum + result.scaling.zeros[0], result, 0);
}

Results L2Normalize(LiteCall& call) {
  constexpr double kLeastNorm = 1e-6;
  const Term x = call.In(0);
  return Activated(
      x / (x * x).Reduce(kSum, {-1}, /*keeps_axes=*/true).Apply(kSqrt).With(kMaximum, kLeastNorm),
      call.Byte(0));
}

Results NormalizeLocally(LiteCall& call) {
  enum : uint8_t { kRadius, kBias, kAlpha, kBeta };
  const int64_t size = 2 * call.Int(kRadius) + 1;
  Expect(RankOf(call.In(0)) >= 2 && size > 0, "its input or its radius is too small");
  return ChannelsLast(LocallyNormalized(ChannelsFirst(call.In(0)), size,
                                        call.Float(kAlpha) * static_cast<double>(size),
                                        call.Float(kBeta), call.Float(kBias)));
}

}  // namespace

std::vector<LiteOperator> Reductions() {
  using enum LiteOperator::Kind;
  return {
      {"MEAN", Mean, kOwn, 1},
      {"SUM", Reduce<kSum>, kFloats, 1},
      {"REDUCE_PROD", Reduce<kProd>, kFloats, 1},
      {"REDUCE_MAX", Reduce<kMax>, kMoves, 1},
      {"REDUCE_MIN", Reduce<kMin>, kMoves, 1},
      {"REDUCE_ANY", Reduce<kAny>, kFloats, 1},
      {"REDUCE_ALL", Reduce<kAll>, kFloats, 1},
      {"ARG_MAX", PlaceOfExtreme<kArgMax>, kOwn, 1},
      {"ARG_MIN", PlaceOfExtreme<kArgMin>, kOwn, 1},
      {"CUMSUM", Accumulate, kFloats, 2},
      {"SOFTMAX", Softmax, kOwn, 1},
      {"LOG_SOFTMAX", [](LiteCall& call) -> Results { return call.In(0).Apply(kLogSoftmax); }},
      {"L2_NORMALIZATION", L2Normalize, kFloats, 1},
      {"LOCAL_RESPONSE_NORMALIZATION", NormalizeLocally, kFloats, 4},
  };
}

}  // namespace hone::frontend::tflite
