// Arithmetic, comparisons, logic, casts and activations.

#include <algorithm>
#include <array>
#include <optional>

#include "compiler/frontend/formulas/activations.h"
#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/tflite/byte_pairs.h"
#include "compiler/frontend/tflite/integers.h"
#include "compiler/frontend/tflite/operators.h"

namespace hone::frontend::tflite {
namespace {

using enum Op;

constexpr int kFusedActivation = 0;

template <Op kOp>
Results OfOne(LiteCall& call) {
  return call.In(0).Apply(kOp);
}

template <Op kOp>
Results OfTwo(LiteCall& call) {
  return call.In(0).With(kOp, call.In(1));
}

bool TakesBytes(const LiteCall& call) {
  return IsPlainBytes(call.input(0)) && IsPlainBytes(call.input(1)) && IsPlainBytes(call.output());
}

double ScaleOf(const TensorInfo& tensor) { return tensor.scaling.scales.at(0); }

constexpr int kMoreBits = 20;

// The same results as the reference's three rescalings, in a third of the steps.
std::optional<Term> AddLinearly(LiteCall& call, int sign, double common, const Multiplier& last) {
  std::array<Span, 2> bytes = {};
  std::array<Ints, 2> terms;
  for (int i = 0; i < 2; ++i) {
    const auto [low, high] = IntegerBounds(call.input(i), 0);
    bytes[i] = {low, high};
    const Multiplier multiplier(ScaleOf(call.input(i)) / common);
    for (int64_t byte = low; byte <= high; ++byte)
      terms[i].push_back(multiplier.Times((byte - call.input(i).scaling.zeros.at(0)) << kMoreBits));
  }
  const TensorInfo& output = call.output();
  const auto [low, high] = IntegerBounds(output, call.Byte(kFusedActivation));
  const std::optional<LinearBytes> line = FitLinear(
      bytes[0], bytes[1], ScaleOf(call.input(0)) / ScaleOf(output),
      sign * ScaleOf(call.input(1)) / ScaleOf(output), {low, high}, [&](int64_t a, int64_t b) {
        return last.Times(terms[0][a - bytes[0].low] + sign * terms[1][b - bytes[1].low]) +
               output.scaling.zeros.at(0);
      });
  if (!line) return std::nullopt;
  const Term sum = call.In(0).Cast(DType::kInt32) * line->first +
                   call.In(1).Cast(DType::kInt32) * line->second + line->offset;
  return Clamped(sum.With(kRightShift, line->shift), output, call.Byte(kFusedActivation));
}

// Bytes get 20 more bits, and then the scale of twice the larger.
template <Op kOp>
Results AddOrSubtract(LiteCall& call) {
  if (!TakesBytes(call))
    return Activated(call.Real(0).With(kOp, call.Real(1)), call.Byte(kFusedActivation));
  const double common = 2 * std::max(ScaleOf(call.input(0)), ScaleOf(call.input(1)));
  const auto term = [&](int index) {
    const Term steps = Steps(call.In(index), call.input(index).scaling);
    const double ratio = ScaleOf(call.input(index)) / common;
    return ratio == 0.5 ? steps.With(kLeftShift, kMoreBits - 1)
                        : Rescaled(steps.With(kLeftShift, kMoreBits), {Multiplier(ratio)});
  };
  const Multiplier multiplier(std::ldexp(common / ScaleOf(call.output()), -kMoreBits));
  RefuseIf(multiplier.exponent > 0, "a result whose scale is far below its operands'");
  if (const std::optional<Term> sum = AddLinearly(call, kOp == kAdd ? 1 : -1, common, multiplier))
    return *sum;
  return Requantized(term(0).With(kOp, term(1)), {multiplier}, call.output(),
                     call.Byte(kFusedActivation));
}

Results Multiply(LiteCall& call) {
  if (!TakesBytes(call)) return Activated(call.Real(0) * call.Real(1), call.Byte(kFusedActivation));
  const auto scale = [](const TensorInfo& tensor) { return static_cast<float>(ScaleOf(tensor)); };
  return Requantized(
      Steps(call.In(0), call.input(0).scaling) * Steps(call.In(1), call.input(1).scaling),
      {Multiplier(scale(call.input(0)) * scale(call.input(1)) / scale(call.output()))},
      call.output(), call.Byte(kFusedActivation));
}

template <Op kOp>
Results Divide(LiteCall& call) {
  const Term divisor = IsFloat(ElementTypeOf(call.In(1))) ? call.In(1) : NonZeroDivisor(call.In(1));
  return Activated(call.In(0).With(kOp, divisor), call.Byte(kFusedActivation));
}

Results AddAll(LiteCall& call) {
  Term sum = call.In(0);
  for (int index = 1; index < call.input_count(); ++index) sum = sum + call.In(index);
  return sum;
}

Results SquaredDifference(LiteCall& call) {
  const Term difference = call.In(0) - call.In(1);
  return difference * difference;
}

// The number is that of the same as a fused activation.
template <int kActivation>
Results Rectify(LiteCall& call) {
  if (IsPlainBytes(call.input(0)) && IsPlainBytes(call.output()))
    return Rescaled(call.In(0), call.input(0), call.output(), kActivation);
  return Activated(call.Real(0), kActivation);
}

Results Quantize(LiteCall& call) {
  return IsPlainBytes(call.input(0)) && IsPlainBytes(call.output())
             ? Rescaled(call.In(0), call.input(0), call.output())
             : call.Real(0);
}

// With a vector for its condition, the first form chooses whole rows.
Results Select(LiteCall& call) {
  const bool is_by_row = call.op() == "SELECT" && RankOf(call.In(0)) == 1 && RankOf(call.In(1)) > 1;
  return (is_by_row ? call.In(0).AlongAxis(0, RankOf(call.In(1))) : call.In(0))
      .Choose(call.In(1), call.In(2));
}

Results CastTo(LiteCall& call) {
  const Term x = call.In(0);
  const Term real = call.input(0).is_complex ? x.At(RankOf(x) - 1, 0) : x;
  if (call.output().is_complex)
    return call.input(0).is_complex
               ? x
               : x.Cast(DType::kFloat32).Unsqueeze(RankOf(x)).Pad(RankOf(x), 0, 1);
  return real.Cast(Must(call.output().type));
}

Results Bucketize(LiteCall& call) {
  const std::vector<float> given = call.options().List<float>(0);
  const Term bounds = call.Of(call.Constant(Array::FromFloats(
      DType::kFloat64, {std::ssize(given)}, std::vector<double>(given.begin(), given.end()))));
  return (call.In(0).Cast(DType::kFloat64).Unsqueeze(RankOf(call.In(0))) >= bounds)
      .Cast(DType::kInt32)
      .Reduce(kSum, {-1});
}

}  // namespace

std::vector<LiteOperator> Elementwise() {
  using enum LiteOperator::Kind;
  return {
      {"ADD", AddOrSubtract<kAdd>, kOwn, 2},
      {"SUB", AddOrSubtract<kSubtract>, kOwn, 2},
      {"MUL", Multiply, kOwn, 1},
      {"DIV", Divide<kDivide>, kFloats, 1},
      {"FLOOR_DIV", Divide<kFloorDivide>},
      {"FLOOR_MOD", Divide<kFloorMod>},
      {"ADD_N", AddAll},
      {"POW", OfTwo<kPower>},
      {"SQUARED_DIFFERENCE", SquaredDifference},
      {"ATAN2", [](LiteCall& call) -> Results { return AngleOf(call.In(0), call.In(1)); }},
      {"MAXIMUM", OfTwo<kMaximum>, kMoves},
      {"MINIMUM", OfTwo<kMinimum>, kMoves},
      {"EQUAL", OfTwo<kEqual>},
      {"NOT_EQUAL", OfTwo<kNotEqual>},
      {"LESS", OfTwo<kLess>},
      {"LESS_EQUAL", OfTwo<kLessEqual>},
      {"GREATER", OfTwo<kGreater>},
      {"GREATER_EQUAL", OfTwo<kGreaterEqual>},
      {"LOGICAL_AND", OfTwo<kLogicalAnd>},
      {"LOGICAL_OR", OfTwo<kLogicalOr>},
      {"LOGICAL_NOT", OfOne<kLogicalNot>},
      {"BITWISE_XOR", OfTwo<kBitwiseXor>},
      {"RIGHT_SHIFT",
       [](LiteCall& call) -> Results { return Shifted(call.In(0), kRightShift, call.In(1)); }},
      {"SELECT SELECT_V2", Select, kMoves},
      {"BUCKETIZE", Bucketize, kFloats, 1},
      {"ABS", OfOne<kAbs>, kTable},
      {"NEG", OfOne<kNegative>, kTable},
      {"SIGN", OfOne<kSign>, kTable},
      {"SQUARE", [](LiteCall& call) -> Results { return call.In(0) * call.In(0); }, kTable},
      {"SQRT", OfOne<kSqrt>, kTable},
      {"RSQRT", OfOne<kRsqrt>, kTable},
      {"EXP", OfOne<kExp>, kTable},
      {"LOG", OfOne<kLog>, kTable},
      {"SIN", OfOne<kSin>, kTable},
      {"COS", OfOne<kCos>, kTable},
      {"FLOOR", OfOne<kFloor>, kTable},
      {"CEIL", OfOne<kCeil>, kTable},
      {"ROUND", OfOne<kRoundEven>, kTable},
      {"LOGISTIC", OfOne<kSigmoid>, kTable},
      {"TANH", OfOne<kTanh>, kTable},
      {"RELU", Rectify<1>, kOwn},
      {"RELU_N1_TO_1", Rectify<2>, kOwn},
      {"RELU6", Rectify<3>, kOwn},
      {"RELU_0_TO_1", [](LiteCall& call) -> Results { return call.In(0).Clamp(0, 1); }, kTable},
      {"LEAKY_RELU",
       [](LiteCall& call) -> Results {
         return call.In(0).Apply(kLeakyRelu, {{"alpha", call.Float(0)}});
       },
       kTable, 1},
      {"PRELU",
       [](LiteCall& call) -> Results { return BelowZero(call.In(0), call.In(0) * call.In(1)); }},
      {"ELU", [](LiteCall& call) -> Results { return ExponentialUnit(call.In(0), call.In(0), 1); },
       kTable},
      {"GELU",
       [](LiteCall& call) -> Results {
         return call.Flag(0) ? GeluByTanh(call.In(0)) : call.Of(call.Gelu(call.In(0)));
       },
       kTable, 1},
      {"HARD_SWISH", [](LiteCall& call) -> Results { return call.In(0) * UnitRamp(call.In(0)); },
       kTable},
      {"QUANTIZE DEQUANTIZE", Quantize, kOwn},
      {"CAST", CastTo, kOwn, 2},
      {"BITCAST",
       [](LiteCall& call) -> Results {
         return call.In(0).Apply(kReinterpret, {{"dtype", Must(call.output().type)}});
       },
       kOwn},
  };
}

}  // namespace hone::frontend::tflite
