// Relay's operators on quantised tensors. As in TVM, scales change in fixed-point arithmetic.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "compiler/frontend/formulas/quantized_terms.h"
#include "compiler/frontend/relay/relay_call.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

Term Operand(RelayCall& c, size_t index) { return {c, c.operands[index]}; }

// A scale or a zero point: one value, or a vector along an axis of `x`.
Term Spread(RelayCall& c, const Term& parameter, const ValueOr& x, std::string_view attribute) {
  if (!parameter.ok() || !x.ok()) return {c, x.ok() ? parameter.status() : x.status()};
  if (parameter->sizes().Product() == 1) return parameter.Reshape({});
  const int64_t axis = c.Int(attribute, -1);
  if (axis < -x->rank() || axis >= x->rank())
    return {c, InvalidError(attribute, " is out of range")};
  return parameter.AlongAxis(axis < 0 ? axis + x->rank() : axis, x->rank());
}

Term Saturate(const Term& x, DType type) {
  if (!IsInteger(type)) return {x.writer(), InvalidError("out_dtype must be a type of integers")};
  if (ByteWidth(type) >= 4) return x.Cast(type);
  return x.Clamp(Lowest(type).int_value(), Highest(type).int_value()).Cast(type);
}

// x * multiplier / 2^shift, in int32. A half goes up, or away from zero.
Term MultiplyFixedPoint(const Term& x, const Term& multiplier, const Term& shift,
                        bool rounds_away) {
  const Term product = x.Cast(DType::kInt64) * multiplier;
  Term half = multiplier.Like(1).With(kLeftShift, shift - 1);
  if (rounds_away) half = (product < 0).Choose(half - 1, half);
  return (product + half).With(kRightShift, shift).Cast(DType::kInt32);
}

// The elements of a scale, which must be known.
std::vector<double> ScaleAt(RelayCall& c, size_t index) {
  std::vector<double> scales;
  for (int64_t i = 0; c.values[index] && i < c.values[index]->size(); ++i) {
    scales.push_back(c.values[index]->GetFloat(i));
  }
  if (scales.empty())
    c.status.Update(InvalidError("operand ", index + 1, " must be a constant scale"));
  return scales.empty() ? std::vector{1.0} : scales;
}

// `steps` of these scales, as int32 steps of the scale that is operand `to`.
Term Rescale(RelayCall& c, const Term& steps, const std::vector<double>& from, size_t to,
             std::string_view axis) {
  const std::vector<double> scale = ScaleAt(c, to);
  if (scale.size() != 1) return {c, InvalidError("the result must have one scale")};
  const std::string rounding = c.String("rounding", "None");
  if (rounding != "None" && rounding != "UPWARD" && rounding != "TONEAREST") {
    return {c, InvalidError("rounding must be UPWARD or TONEAREST")};
  }
  Ints multipliers;
  Ints shifts;
  for (const double own : from) {
    const double ratio = own / scale[0];
    if (!(std::abs(ratio) < 0x1p29)) return {c, InvalidError("the ratio of its scales is ", ratio)};
    int exponent = 0;
    multipliers.push_back(std::llround(std::ldexp(std::frexp(ratio, &exponent), 31)));
    shifts.push_back(std::min(31 - exponent, 63));
  }
  const auto spread = [&](const Ints& values) {
    return Spread(c, {c, c.Constant(Array::FromInts(DType::kInt64, {std::ssize(values)}, values))},
                  steps, axis);
  };
  return MultiplyFixedPoint(steps, spread(multipliers), spread(shifts), rounding == "TONEAREST");
}

Term Centred(RelayCall& c, size_t data, size_t zero, std::string_view axis) {
  return Operand(c, data).With(kSubtractZero, Spread(c, Operand(c, zero), c.operands[data], axis));
}

// Adds the zero point that is the last operand.
Term Finish(RelayCall& c, const Term& steps, DType type) {
  return Saturate(steps + Operand(c, c.operands.size() - 1).Reshape({}).Cast(DType::kInt32), type);
}

// Halves go away from zero, unlike ONNX's.
Term Quantized(RelayCall& c, const Term& x, size_t scale, DType type) {
  const Term steps = (x / Spread(c, Operand(c, scale), x, "axis")).Apply(kRound);
  if (!IsInteger(type)) return {c, InvalidError("out_dtype must be a type of integers")};
  return (steps + Spread(c, Operand(c, scale + 1), x, "axis").Cast(DType::kFloat32)).Cast(type);
}

Term Real(RelayCall& c) {
  return Dequantize(Operand(c, 0), Spread(c, Operand(c, 1), c.x(), "axis"),
                    Spread(c, Operand(c, 2), c.x(), "axis"));
}

ValueOr QnnQuantize(RelayCall& c) {
  return Quantized(c, Operand(c, 0), 1, c.ElementType("out_dtype", DType::kInt8));
}

ValueOr QnnDequantize(RelayCall& c) {
  return Real(c).Cast(c.ElementType("out_dtype", DType::kFloat32));
}

ValueOr Requantize(RelayCall& c) {
  return Finish(c, Rescale(c, Centred(c, 0, 2, "axis"), ScaleAt(c, 1), 3, "axis"),
                c.ElementType("out_dtype", DType::kInt8));
}

ValueOr FixedPointMultiply(RelayCall& c) {
  const int64_t shift = 31 - std::clamp<int64_t>(c.Int("shift"), -32, 31);
  if (shift < 1) return InvalidError("shift must be below 31");
  const Term multiplier(c, c.Scalar(DType::kInt64, static_cast<double>(c.Int("multiplier"))));
  return MultiplyFixedPoint(Operand(c, 0), multiplier, multiplier.Like(shift), false);
}

// The operands are data, weights, their zero points, and their scales, which the sums keep.
template <Op kOp>
ValueOr Product(RelayCall& c) {
  Term zero = Operand(c, 3);
  if (zero->sizes().Product() == 1) {
    zero = zero.Reshape({});
  } else {
    const size_t axis = kOp == kConv2d ? c.String("kernel_layout", "OIHW").find('O') : 0;
    if (axis >= c.operands[1].sizes().size())
      return InvalidError("the weights have no such layout");
    zero = zero.AlongAxis(static_cast<int64_t>(axis), c.operands[1].rank());
  }
  Attributes attributes = c.attributes;
  attributes.Set("out_dtype", {});
  if (kOp == kBatchMatmul && attributes["transpose_b"].IsNone())
    attributes.Set("transpose_b", true);
  return Operand(c, 0)
      .With(kSubtractZero, Operand(c, 2).Reshape({}))
      .With(kOp, Operand(c, 1).With(kSubtractZero, zero), attributes)
      .Cast(c.ElementType("out_dtype", DType::kInt32));
}

// The operands are two tensors, each one's scale and zero point, and the result's.
template <Op kOp>
ValueOr Sum(RelayCall& c) {
  const Term left = Rescale(c, Centred(c, 0, 3, "lhs_axis"), ScaleAt(c, 2), 6, "lhs_axis");
  const Term right = Rescale(c, Centred(c, 1, 5, "rhs_axis"), ScaleAt(c, 4), 6, "rhs_axis");
  return Finish(c, left.With(kOp, right), c.x().dtype());
}

ValueOr Multiply(RelayCall& c) {
  std::vector<double> scales = ScaleAt(c, 2);
  const std::vector<double> others = ScaleAt(c, 4);
  if (scales.size() != others.size() ||
      (scales.size() > 1 && c.Int("lhs_axis", -1) != c.Int("rhs_axis", -1))) {
    return UnsupportedError("its operands' scales must lie along one axis");
  }
  for (size_t i = 0; i < scales.size(); ++i) scales[i] = static_cast<float>(scales[i] * others[i]);
  const Term product = Centred(c, 0, 3, "lhs_axis") * Centred(c, 1, 5, "rhs_axis");
  return Finish(c, Rescale(c, product, scales, 6, "lhs_axis"), c.x().dtype());
}

// The operands are the parts, their scales, their zero points, and the result's scale and zero.
ValueOr QnnConcatenate(RelayCall& c) {
  const size_t count = c.operands.size() / 3;
  if (count == 0 || c.operands.size() % 3 != 2)
    return InvalidError("each part and the result need a scale and a zero point");
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(c.x().rank(), 0));
  std::vector<Term> parts;
  for (size_t i = 0; i < count; ++i) {
    const Term steps = Centred(c, i, 2 * count + i, "axis");
    parts.push_back(
        Finish(c, Rescale(c, steps, ScaleAt(c, count + i), 3 * count, "axis"), c.x().dtype()));
  }
  return Concatenate(parts, axis);
}

// The operands are the data, its scale and zero point, and the result's.
template <Op kOp>
ValueOr InFloats(RelayCall& c) {
  return Quantized(c, Real(c).Apply(kOp, c.attributes), 3, c.x().dtype());
}

ValueOr HardSwish(RelayCall& c) {
  const Term x = Real(c);
  return Quantized(c, x * (x + 3).Clamp(0, 6) / 6, 3, c.x().dtype());
}

}  // namespace

std::vector<RelayOperator> RelayQuantized() {
  constexpr std::string_view kAxes = "lhs_axis rhs_axis";
  return {
      {"fixed_point_multiply", FixedPointMultiply, 1, "multiplier shift"},
      {"qnn.quantize", QnnQuantize, 3, "axis out_dtype"},
      {"qnn.dequantize", QnnDequantize, 3, "axis out_dtype"},
      {"qnn.requantize", Requantize, 5, "axis rounding compute_dtype out_dtype",
       /*needs_values=*/true},
      {"qnn.conv2d", Product<kConv2d>, 6, "*"},
      {"qnn.dense", Product<kDense>, 6, "*"},
      {"qnn.batch_matmul", Product<kBatchMatmul>, 6, "*"},
      {"qnn.add", Sum<kAdd>, 8, kAxes, /*needs_values=*/true},
      {"qnn.subtract", Sum<kSubtract>, 8, kAxes, /*needs_values=*/true},
      {"qnn.mul", Multiply, 8, kAxes, /*needs_values=*/true},
      {"qnn.concatenate", QnnConcatenate, -1, "axis", /*needs_values=*/true},
      {"qnn.abs", InFloats<kAbs>, 5, ""},
      {"qnn.avg_pool2d", InFloats<kAvgPool2d>, 5, "*"},
      {"qnn.erf", InFloats<kErf>, 5, ""},
      {"qnn.exp", InFloats<kExp>, 5, ""},
      {"qnn.hardswish", HardSwish, 5, ""},
      {"qnn.leaky_relu", InFloats<kLeakyRelu>, 5, "alpha"},
      {"qnn.log", InFloats<kLog>, 5, ""},
      {"qnn.rsqrt", InFloats<kRsqrt>, 5, ""},
      {"qnn.sigmoid", InFloats<kSigmoid>, 5, ""},
      {"qnn.softmax", InFloats<kSoftmax>, 5, "axis"},
      {"qnn.sqrt", InFloats<kSqrt>, 5, ""},
      {"qnn.tanh", InFloats<kTanh>, 5, ""},
  };
}

}  // namespace hone::frontend
