// Operators that apply a formula to each element of their broadcast operands.

#include <algorithm>
#include <array>

#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/remainder.h"
#include "compiler/ops/trigonometry.h"
#include "support/status.h"

namespace hone::ops {
namespace {

using Operands = const std::vector<Expr>&;

Expr Like(const Expr& x, double value) { return Constant(x.type(), value); }
Expr Abs(const Expr& x) { return Unary(ExprKind::kAbs, x); }
Expr Floor(const Expr& x) { return Unary(ExprKind::kFloor, x); }
Expr IsNegative(const Expr& x) { return Less(x, Like(x, 0)); }
Expr IsNonZero(const Expr& x) { return x.type() == DType::kBool ? x : NotEqual(x, Like(x, 0)); }

template <ExprKind kKind>
Expr Apply(Operands x) {
  return x.size() == 1 ? Unary(kKind, x[0]) : Binary(kKind, x[0], x[1]);
}

template <ExprKind kKind>
Expr ApplyRounding(Operands x) {
  return IsFloat(x[0].type()) ? Unary(kKind, x[0]) : x[0];
}

Expr RoundAway(Operands x) {
  if (!IsFloat(x[0].type())) return x[0];
  const Expr whole = Floor(Abs(x[0]));
  const Expr rounded = Select(Less(Abs(x[0]) - whole, Like(whole, 0.5)), whole, whole + 1);
  return Select(IsNegative(x[0]), -rounded, rounded);
}

Expr FloorQuotient(Operands x) {
  return IsFloat(x[0].type()) ? Floor(x[0] / x[1]) : FloorDiv(x[0], x[1]);
}

Expr Sign(Operands x) {
  const Expr not_positive =
      IsUnsigned(x[0].type()) ? x[0] : Select(IsNegative(x[0]), Like(x[0], -1), x[0]);
  return Select(Less(Like(x[0], 0), x[0]), Like(x[0], 1), not_positive);
}

// An operator without attributes, whose operands share a type.
struct Formula {
  Op op;
  Domain domain;
  Expr (*element)(Operands);
};

constexpr auto kFormulas = std::to_array<Formula>({
    {Op::kAdd, Domain::kNumbers, Apply<ExprKind::kAdd>},
    {Op::kSubtract, Domain::kNumbers, Apply<ExprKind::kSub>},
    {Op::kMultiply, Domain::kNumbers, Apply<ExprKind::kMul>},
    {Op::kDivide, Domain::kNumbers, Apply<ExprKind::kDiv>},
    {Op::kMaximum, Domain::kNumbers, Apply<ExprKind::kMax>},
    {Op::kMinimum, Domain::kNumbers, Apply<ExprKind::kMin>},
    {Op::kFloorDivide, Domain::kNumbers, FloorQuotient},
    {Op::kEqual, Domain::kAny, Apply<ExprKind::kEqual>},
    {Op::kNotEqual, Domain::kAny, Apply<ExprKind::kNotEqual>},
    {Op::kLess, Domain::kAny, Apply<ExprKind::kLess>},
    {Op::kLessEqual, Domain::kAny, Apply<ExprKind::kLessEqual>},
    {Op::kGreater, Domain::kAny, [](Operands x) { return Less(x[1], x[0]); }},
    {Op::kGreaterEqual, Domain::kAny, [](Operands x) { return LessEqual(x[1], x[0]); }},
    {Op::kLogicalAnd, Domain::kBooleans, Apply<ExprKind::kAnd>},
    {Op::kLogicalOr, Domain::kBooleans, Apply<ExprKind::kOr>},
    {Op::kLogicalXor, Domain::kBooleans, Apply<ExprKind::kXor>},
    {Op::kLogicalNot, Domain::kBooleans, Apply<ExprKind::kNot>},
    {Op::kBitwiseAnd, Domain::kBits, Apply<ExprKind::kAnd>},
    {Op::kBitwiseOr, Domain::kBits, Apply<ExprKind::kOr>},
    {Op::kBitwiseXor, Domain::kBits, Apply<ExprKind::kXor>},
    {Op::kBitwiseNot, Domain::kBits, Apply<ExprKind::kNot>},
    {Op::kLeftShift, Domain::kIntegers, Apply<ExprKind::kShiftLeft>},
    {Op::kRightShift, Domain::kIntegers, Apply<ExprKind::kShiftRight>},
    {Op::kCopy, Domain::kAny, [](Operands x) { return x[0]; }},
    {Op::kNegative, Domain::kNumbers, Apply<ExprKind::kNeg>},
    {Op::kAbs, Domain::kNumbers, Apply<ExprKind::kAbs>},
    {Op::kSign, Domain::kNumbers, Sign},
    {Op::kSqrt, Domain::kFloats, Apply<ExprKind::kSqrt>},
    {Op::kRsqrt, Domain::kFloats,
     [](Operands x) { return Like(x[0], 1) / Unary(ExprKind::kSqrt, x[0]); }},
    {Op::kExp, Domain::kFloats, Apply<ExprKind::kExp>},
    {Op::kLog, Domain::kFloats, Apply<ExprKind::kLog>},
    {Op::kErf, Domain::kFloats, Apply<ExprKind::kErf>},
    {Op::kTanh, Domain::kFloats, Apply<ExprKind::kTanh>},
    {Op::kSigmoid, Domain::kFloats, Apply<ExprKind::kSigmoid>},
    {Op::kFloor, Domain::kNumbers, ApplyRounding<ExprKind::kFloor>},
    {Op::kCeil, Domain::kNumbers, ApplyRounding<ExprKind::kCeil>},
    {Op::kRound, Domain::kNumbers, RoundAway},
    {Op::kRoundEven, Domain::kNumbers, ApplyRounding<ExprKind::kRoundEven>},
    {Op::kIsNan, Domain::kFloats, [](Operands x) { return NotEqual(x[0], x[0]); }},
    {Op::kIsInf, Domain::kFloats,
     [](Operands x) { return Equal(Abs(x[0]), Highest(x[0].type())); }},
    {Op::kRelu, Domain::kNumbers, [](Operands x) { return Max(x[0], Like(x[0], 0)); }},
});

const Formula* FindFormula(Op op) {
  const auto* formula = std::ranges::find(kFormulas, op, &Formula::op);
  return formula == kFormulas.end() ? nullptr : formula;
}

absl::Status DefineFormula(OpCall& call) {
  const Formula& formula = *FindFormula(call.op());
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  HONE_RETURN_IF_ERROR(call.ExpectType(0, formula.domain));
  return MapElements(call, formula.element);
}

// Integers square and multiply, from the exponent's highest bit down, so that they stay exact.
absl::Status DefinePower(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  const DType type = call[0].type;
  if (IsFloat(type)) return MapElements(call, Apply<ExprKind::kPow>);
  HONE_ASSIGN_OR_RETURN(const Sizes broadcast,
                        BroadcastShapes(call.shape(0), call.shape(1), call.checks()));
  const std::vector<Expr> shape = ToExtents(broadcast);
  const int64_t bits = 8 * ByteWidth(type);
  const Expr one = IntConstant(type, 1);
  const auto step = [&](const Indices& i, const Indices& r, Operands power) {
    const Expr exponent = call[1](BroadcastIndices(call[1].shape, shape, i));
    Expr base = call[0](BroadcastIndices(call[0].shape, shape, i));
    // 1 / base is 0, 1 or -1, whose powers depend only on whether the exponent is odd.
    if (IsSigned(type)) base = Select(IsNegative(exponent), one / base, base);
    const Expr shifted = Binary(ExprKind::kShiftRight, exponent, Cast(type, bits - 1 - r[0]));
    return std::vector{power[0] * power[0] * Select(IsNonZero(And(shifted, one)), base, one)};
  };
  return call.Return(call.builder().Fold(shape, {bits}, {one}, step).front());
}

absl::Status DefineMultiplyHigh(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  if (call[0].type != DType::kInt32)
    return InvalidError("it takes int32, not ", DTypeName(call[0].type));
  return MapElements(call, [](Operands x) {
    const Expr product = Cast(DType::kInt64, x[0]) * Cast(DType::kInt64, x[1]);
    return Cast(DType::kInt32, Binary(ExprKind::kShiftRight, product + (int64_t{1} << 31U), 32));
  });
}

absl::Status DefineWhere(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectSameType(1));
  return MapElements(call, [](Operands x) { return Select(IsNonZero(x[0]), x[1], x[2]); });
}

absl::Status DefineCast(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const DType type, call.ElementType("dtype"));
  return MapElements(
      call, [&](Operands x) { return type == DType::kBool ? IsNonZero(x[0]) : Cast(type, x[0]); });
}

absl::Status DefineReinterpret(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const DType type, call.ElementType("dtype"));
  const DType from = call[0].type;
  if (ByteWidth(type) != ByteWidth(from))
    return InvalidError(DTypeName(from), " and ", DTypeName(type), " differ in width");
  // A boolean is only ever the byte 0 or 1.
  return MapElements(call, [&](Operands x) {
    if (type == DType::kBool) return IsNonZero(x[0]);
    return IsFloat(type) || IsFloat(from) ? Bitcast(type, x[0]) : Cast(type, x[0]);
  });
}

absl::Status DefineClip(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_ASSIGN_OR_RETURN(const double low, call.Float("a_min"));
  HONE_ASSIGN_OR_RETURN(const double high, call.Float("a_max"));
  return MapElements(call,
                     [&](Operands x) { return Min(Max(x[0], Like(x[0], low)), Like(x[0], high)); });
}

absl::Status DefineLeakyRelu(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kFloats));
  HONE_ASSIGN_OR_RETURN(const double alpha, call.Float("alpha", 0.25));
  return MapElements(
      call, [&](Operands x) { return Select(IsNegative(x[0]), x[0] * Like(x[0], alpha), x[0]); });
}

}  // namespace

absl::Status MapElements(OpCall& call, absl::FunctionRef<Expr(Operands)> formula) {
  Sizes broadcast;
  for (size_t k = 0; k < call.operands().size(); ++k) {
    HONE_ASSIGN_OR_RETURN(broadcast, BroadcastShapes(broadcast, call.shape(k), call.checks()));
  }
  const std::vector<Expr> shape = ToExtents(broadcast);
  return call.Return(call.builder().Compute(shape, [&](const Indices& i) {
    std::vector<Expr> elements;
    for (const TensorRef& operand : call.operands()) {
      elements.push_back(operand(BroadcastIndices(operand.shape, shape, i)));
    }
    return formula(elements);
  }));
}

Definition FindElementwise(Op op) {
  switch (op) {
    case Op::kPower:
      return DefinePower;
    case Op::kMod:
    case Op::kFloorMod:
      return DefineRemainder;
    case Op::kSin:
    case Op::kCos:
      return DefineSineOrCosine;
    case Op::kAtan:
      return DefineArctangent;
    case Op::kQuantize:
      return DefineQuantize;
    case Op::kDequantize:
      return DefineDequantize;
    case Op::kSubtractZero:
      return DefineSubtractZero;
    case Op::kMultiplyHigh:
      return DefineMultiplyHigh;
    case Op::kWhere:
      return DefineWhere;
    case Op::kCast:
      return DefineCast;
    case Op::kReinterpret:
      return DefineReinterpret;
    case Op::kClip:
      return DefineClip;
    case Op::kLeakyRelu:
      return DefineLeakyRelu;
    default:
      return FindFormula(op) != nullptr ? DefineFormula : nullptr;
  }
}

}  // namespace hone::ops
