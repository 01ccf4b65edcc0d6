#include "compiler/passes/rewrites/simplify_arithmetic.h"

#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

bool IsStepFunction(const Binding& binding) {
  switch (binding.As<CallNode>()->op) {
    case Op::kFloor:
    case Op::kCeil:
    case Op::kRound:
    case Op::kRoundEven:
    case Op::kSign:
    case Op::kMod:
    case Op::kFloorMod:
    case Op::kFloorDivide:
      return true;
    default:
      return !IsFloat(binding.type.dtype());
  }
}

// The values that reach a step function with no reduction between. Their last bit may matter:
// floor(41 / 41) is 1, but floor(41 * (1 / 41)) is 0.
std::vector<bool> FindExactValues(const Function& function) {
  std::vector<bool> exact(function.size());
  for (ValueId value = function.size() - 1; value >= 0; --value) {
    const Binding& binding = function[value];
    const bool passes_on = IsCallOf(binding, ops::OpFamily::kElementwise)
                               ? exact[value] || IsStepFunction(binding)
                               : exact[value] && (IsCallOf(binding, ops::OpFamily::kReshape) ||
                                                  IsCallOf(binding, ops::OpFamily::kMovement) ||
                                                  IsCallOf(binding, ops::OpFamily::kGather));
    if (!passes_on) continue;
    for (const ValueId operand : binding.operands) exact[operand] = true;
  }
  return exact;
}

absl::StatusOr<ValueId> SimplifyPower(ops::GraphBuilder& builder, const Binding& binding) {
  const ValueId base = binding.operands[0];
  const std::optional<double> exponent = ScalarOf(builder[binding.operands[1]]);
  if (builder[base].type != binding.type) return builder.Add(binding);
  if (exponent == 1.0) return base;
  if (exponent == 0.5) return builder.Call(Op::kSqrt, {base});
  if (exponent != 2.0 && exponent != 3.0) return builder.Add(binding);
  HONE_ASSIGN_OR_RETURN(const ValueId square, builder.Call(Op::kMultiply, {base, base}));
  return exponent == 2.0 ? square : builder.Call(Op::kMultiply, {square, base});
}

absl::StatusOr<ValueId> MultiplyByReciprocal(ops::GraphBuilder& builder, const Binding& binding) {
  const ValueId one = builder.Scalar(binding.type.dtype(), 1);
  HONE_ASSIGN_OR_RETURN(const ValueId reciprocal,
                        builder.Call(Op::kDivide, {one, binding.operands[1]}));
  return builder.Call(Op::kMultiply, {binding.operands[0], reciprocal});
}

// Bounds that are attributes are known not to be NaN, which halves the instructions of a ReLU6.
absl::StatusOr<ValueId> BoundByClip(ops::GraphBuilder& builder, const Binding& binding) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::optional<double> bound = ScalarOf(builder[binding.operands[1]]);
  const Binding operand = builder[binding.operands[0]];
  if (!bound || std::isnan(*bound) || operand.type != binding.type) return builder.Add(binding);
  if (binding.AsCall(Op::kMaximum) != nullptr) {
    return builder.Call(Op::kClip, {binding.operands[0]},
                        {{"a_min", *bound}, {"a_max", kInfinity}});
  }
  const CallNode* clip = operand.AsCall(Op::kClip);
  if (clip == nullptr || clip->attributes["a_max"].AsFloat() != kInfinity)
    return builder.Add(binding);
  return builder.Call(Op::kClip, {operand.operands[0]},
                      {{"a_min", clip->attributes["a_min"].AsFloat()}, {"a_max", *bound}});
}

// (s a)(t b) = (s t)(a b), which lets attention read Q and K where they lie.
absl::StatusOr<ValueId> MoveFactorsToResult(ops::GraphBuilder& builder, Binding binding) {
  std::optional<ValueId> factor;
  for (ValueId& operand : binding.operands) {
    const Binding scaled = builder[operand];
    if (scaled.AsCall(Op::kMultiply) == nullptr) continue;
    const int side = ScalarOf(builder[scaled.operands[1]]) ? 1 : 0;
    if (!ScalarOf(builder[scaled.operands[side]]) || scaled.type.dtype() != binding.type.dtype() ||
        builder[scaled.operands[1 - side]].type != scaled.type) {
      continue;
    }
    operand = scaled.operands[1 - side];
    AppendSources(binding.sources, scaled);
    HONE_ASSIGN_OR_RETURN(const ValueId scalar, AddReshape(builder, scaled.operands[side], {}));
    HONE_ASSIGN_OR_RETURN(factor, factor ? builder.Call(Op::kMultiply, {*factor, scalar}) : scalar);
  }
  HONE_ASSIGN_OR_RETURN(const ValueId product, builder.Add(binding));
  return factor ? builder.Call(Op::kMultiply, {product, *factor}) : product;
}

// (x - a) + b = x + (b - a), for a zero point's correction and a bias. Integers wrap, so it is
// exact.
absl::StatusOr<ValueId> JoinAddends(ops::GraphBuilder& builder, const Binding& binding) {
  const Binding difference = builder[binding.operands[0]];
  if (difference.AsCall(Op::kSubtract) == nullptr ||
      builder[difference.operands[0]].type != binding.type ||
      builder.ConstantOf(difference.operands[1]) == nullptr ||
      builder.ConstantOf(binding.operands[1]) == nullptr)
    return builder.Add(binding);
  HONE_ASSIGN_OR_RETURN(const ValueId addend,
                        builder.Call(Op::kSubtract, {binding.operands[1], difference.operands[1]}));
  return builder.Call(Op::kAdd, {difference.operands[0], addend});
}

}  // namespace

absl::StatusOr<Function> SimplifyArithmetic(const Function& function) {
  const std::vector<bool> exact = FindExactValues(function);
  return ops::RewriteFunction(
      function, [&](ops::GraphBuilder& builder, const Binding& binding, ValueId old) {
        const auto* call = binding.As<CallNode>();
        if (call != nullptr && call->op == Op::kAdd && IsInteger(binding.type.dtype()))
          return JoinAddends(builder, binding);
        if (call == nullptr || !IsPreciseFloat(binding.type.dtype())) return builder.Add(binding);
        if (call->op == Op::kPower) return SimplifyPower(builder, binding);
        if (call->op == Op::kMaximum || call->op == Op::kMinimum)
          return BoundByClip(builder, binding);
        if (exact[old]) return builder.Add(binding);
        if (call->op == Op::kDivide && builder.ConstantOf(binding.operands[1]) != nullptr) {
          return MultiplyByReciprocal(builder, binding);
        }
        if (call->op == Op::kMatmul && builder.ConstantOf(binding.operands[1]) == nullptr) {
          return MoveFactorsToResult(builder, binding);
        }
        return builder.Add(binding);
      });
}

}  // namespace hone::passes
