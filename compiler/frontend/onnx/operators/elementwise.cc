// Arithmetic, comparisons, logic and casts.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "compiler/frontend/formulas/activations.h"
#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/onnx/narrow_types.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

template <Op kOp>
ValueOr Unary(NodeWriter& node) {
  return node.Call(kOp, {node.input(0)});
}

// The operator's name, in lower case, is that of the function.
ValueOr Trigonometric(NodeWriter& node) {
  return Transcendental(absl::AsciiStrToLower(node.op()), node.In(0));
}

// Before opset 7, `axis` may say where the second operand's dimensions start among the first's.
ValueOr SecondOperand(NodeWriter& node) {
  const TypedValue& b = node.input(1);
  if (!node.Flag("broadcast") || node.Find<int64_t>("axis") == nullptr) return b;
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  Sizes shape = b.sizes();
  shape.resize(std::max(b.rank(), node.input(0).rank() - axis), 1);
  return node.Reshape(b, shape);
}

template <Op kOp>
ValueOr Binary(NodeWriter& node) {
  return node.Call(kOp, {node.input(0), SecondOperand(node)});
}

template <Op kOp>
ValueOr Variadic(NodeWriter& node) {
  ValueOr result = node.input(0);
  for (int i = 1; i < node.input_count(); ++i) result = node.Call(kOp, {result, node.input(i)});
  return result;
}

ValueOr Mean(NodeWriter& node) {
  return node.Call(Op::kDivide,
                   {Variadic<Op::kAdd>(node), static_cast<double>(node.input_count())});
}

// The exponent may have any type; the result has the base's.
ValueOr Pow(NodeWriter& node) {
  const TypedValue& base = node.input(0);
  const bool through_float = !IsFloat(base.dtype()) && IsFloat(node.input(1).dtype());
  const DType type = through_float ? DType::kFloat64 : base.dtype();
  return node.Cast(
      node.Call(Op::kPower, {node.Cast(base, type), node.Cast(SecondOperand(node), type)}),
      base.dtype());
}

// No integer is the quotient by 0, so that fails the run. Arithmetic on sizes stays transparent.
ValueOr Divisor(NodeWriter& node, const ValueOr& given) {
  HONE_RETURN_IF_ERROR(given.status());
  if (!IsInteger(given->dtype())) return given;
  if (const std::optional<Sizes> sizes = node.known().ElementsOf(given->id)) {
    if (std::ranges::count(*sizes, Size(0)) == 0) return given;
  }
  return NonZeroDivisor(node.Of(given));
}

ValueOr Div(NodeWriter& node) { return node.In(0) / Divisor(node, SecondOperand(node)); }

ValueOr Mod(NodeWriter& node) {
  return node.In(0).With(node.Flag("fmod") ? Op::kMod : Op::kFloorMod,
                         Divisor(node, node.input(1)));
}

ValueOr BitShift(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const std::string direction, node.Require<std::string>("direction"));
  return Shifted(node.In(0), direction == "LEFT" ? Op::kLeftShift : Op::kRightShift, node.In(1));
}

ValueOr Log1p(NodeWriter& node) { return LogOfOnePlus(node.In(0)); }

ValueOr Expm1(NodeWriter& node) { return ExpMinusOne(node.In(0)); }

ValueOr Reciprocal(NodeWriter& node) { return node.Call(Op::kDivide, {1.0, node.input(0)}); }

ValueOr IsInf(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  ValueOr result = node.Call(Op::kIsInf, {x});
  if (!node.Flag("detect_negative", true)) {
    result = node.Call(Op::kLogicalAnd, {result, node.Call(Op::kGreater, {x, 0.0})});
  }
  if (!node.Flag("detect_positive", true)) {
    result = node.Call(Op::kLogicalAnd, {result, node.Call(Op::kLess, {x, 0.0})});
  }
  return result;
}

ValueOr Where(NodeWriter& node) {
  return node.Call(Op::kWhere, {node.input(0), node.input(1), node.input(2)});
}

ValueOr CastTo(NodeWriter& node, int64_t code, const absl::StatusOr<DType>& type) {
  if (const NarrowType* narrow = FindNarrowType(code))
    return Narrowed(*narrow, node.In(0), node.Flag("saturate", true));
  HONE_RETURN_IF_ERROR(type.status());
  HONE_ASSIGN_OR_RETURN(TypedValue result, node.Cast(node.input(0), *type));
  result.narrow = 0;
  return result;
}

ValueOr Cast(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t code, node.Require<int64_t>("to"));
  return CastTo(node, code, DecodeOnnxType(code));
}

ValueOr CastLike(NodeWriter& node) {
  return CastTo(node, node.input(1).narrow, node.input(1).dtype());
}

ValueOr BitCast(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t code, node.Require<int64_t>("to"));
  HONE_ASSIGN_OR_RETURN(const DType type, DecodeOnnxType(code));
  // Every byte of a boolean is 0 or 1.
  const Term bits =
      node.input(0).dtype() == DType::kBool ? node.In(0).Cast(DType::kUInt8) : node.In(0);
  return bits.Apply(Op::kReinterpret, {{"dtype", type == DType::kBool ? DType::kUInt8 : type}})
      .Cast(type);
}

ValueOr Identity(NodeWriter& node) { return node.Tuple({node.input(0)}); }

absl::StatusOr<bool> IsZero(NodeWriter& node, int index, std::string_view name) {
  HONE_ASSIGN_OR_RETURN(const Array value, node.KnownInput(index, name));
  return value.size() == 1 && value.GetFloat(0) == 0;
}

ValueOr Dropout(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  if (node.HasInput(2)) {
    HONE_ASSIGN_OR_RETURN(const bool infers, IsZero(node, 2, "training_mode"));
    if (!infers && !IsZero(node, 1, "ratio").value_or(false))
      return UnsupportedError("training_mode=1");
  }
  if (node.output_count() == 1) return x;
  const DType mask_type = node.opset() < 10 ? x.dtype() : DType::kBool;
  return node.Tuple({x, node.BroadcastTo(node.Scalar(mask_type, 1), x.sizes())});
}

}  // namespace

std::vector<OnnxOperator> OnnxElementwise() {
  constexpr int kAny = OnnxOperator::kAnyNumber;
  const std::vector<OnnxAttributeRule> old_broadcast = {{"broadcast", kInt}, {"axis", kInt}};
  // `round_mode` matters only for casts to FLOAT8E8M0, which are refused.
  const OnnxAttributeRule saturate = {"saturate", kInt};
  const OnnxAttributeRule round_mode = {"round_mode", kString};
  return {
      {"Abs", Unary<Op::kAbs>},
      {"Acos", Trigonometric},
      {"Acosh", Trigonometric},
      {"Add", Binary<Op::kAdd>, 2, 2, old_broadcast},
      {"And", Binary<Op::kLogicalAnd>, 2, 2, old_broadcast},
      {"Asin", Trigonometric},
      {"Asinh", Trigonometric},
      {"Atan", Unary<Op::kAtan>},
      {"Atanh", Trigonometric},
      {"BitCast", BitCast, 1, 1, {{"to", kInt}}},
      {"BitShift", BitShift, 2, 2, {{"direction", kString, "LEFT RIGHT"}}},
      {"BitwiseAnd", Binary<Op::kBitwiseAnd>, 2},
      {"BitwiseNot", Unary<Op::kBitwiseNot>},
      {"BitwiseOr", Binary<Op::kBitwiseOr>, 2},
      {"BitwiseXor", Binary<Op::kBitwiseXor>, 2},
      {"Cast", Cast, 1, 1, {{"to", kInt}, saturate, round_mode}},
      {"CastLike", CastLike, 2, 2, {saturate, round_mode}},
      {"Ceil", Unary<Op::kCeil>},
      {"Cos", Unary<Op::kCos>},
      {"Cosh", Trigonometric},
      {"Div", Div, 2, 2, old_broadcast},
      {"Dropout", Dropout, 1, 3, {{"ratio", kFloat}, {"seed", kInt}, {"is_test", kInt, "1"}}, 2},
      {"Equal", Binary<Op::kEqual>, 2, 2, old_broadcast},
      {"Erf", Unary<Op::kErf>},
      {"Exp", Unary<Op::kExp>},
      {"Expm1", Expm1},
      {"Floor", Unary<Op::kFloor>},
      {"Greater", Binary<Op::kGreater>, 2, 2, old_broadcast},
      {"GreaterOrEqual", Binary<Op::kGreaterEqual>, 2},
      {.name = "Identity", .convert = Identity, .takes_sequences = true},
      {"IsInf", IsInf, 1, 1, {{"detect_negative", kInt}, {"detect_positive", kInt}}},
      {"IsNaN", Unary<Op::kIsNan>},
      {"Less", Binary<Op::kLess>, 2, 2, old_broadcast},
      {"LessOrEqual", Binary<Op::kLessEqual>, 2},
      {"Log", Unary<Op::kLog>},
      {"Log1p", Log1p},
      {"Max", Variadic<Op::kMaximum>, 1, kAny},
      {"Mean", InFloat32<Mean>, 1, kAny},
      {"Min", Variadic<Op::kMinimum>, 1, kAny},
      {"Mod", Mod, 2, 2, {{"fmod", kInt}}},
      {"Mul", Binary<Op::kMultiply>, 2, 2, old_broadcast},
      {"Neg", Unary<Op::kNegative>},
      {"Not", Unary<Op::kLogicalNot>},
      {"Or", Binary<Op::kLogicalOr>, 2, 2, old_broadcast},
      {"Pow", Pow, 2, 2, old_broadcast},
      {"Reciprocal", Reciprocal},
      {"Relu", Unary<Op::kRelu>},
      {"Round", Unary<Op::kRoundEven>},
      {"Sigmoid", Unary<Op::kSigmoid>},
      {"Sign", Unary<Op::kSign>},
      {"Sin", Unary<Op::kSin>},
      {"Sinh", Trigonometric},
      {"Sqrt", Unary<Op::kSqrt>},
      {"Sub", Binary<Op::kSubtract>, 2, 2, old_broadcast},
      {"Sum", Variadic<Op::kAdd>, 1, kAny},
      {"Tan", Trigonometric},
      {"Tanh", Unary<Op::kTanh>},
      {"Where", Where, 3},
      {"Xor", Binary<Op::kLogicalXor>, 2, 2, old_broadcast},
  };
}

}  // namespace hone::frontend
