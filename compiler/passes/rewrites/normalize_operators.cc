#include "compiler/passes/rewrites/normalize_operators.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// Reshapes `vector` to lie along the call's axis of its first operand.
absl::StatusOr<ValueId> AlongAxis(ops::GraphBuilder& builder, const Binding& binding,
                                  ValueId vector) {
  const int64_t axis = binding.As<CallNode>()->attributes["axis"].AsInt();
  const int rank = builder[binding.operands[0]].type.rank();
  return AddReshape(builder, vector,
                    VectorAlong(axis, rank, builder[vector].type.sizes().Product()));
}

absl::StatusOr<ValueId> AddCast(ops::GraphBuilder& builder, ValueId value, DType type) {
  if (builder[value].type.dtype() == type) return value;
  return builder.Call(Op::kCast, {value}, {{"dtype", type}});
}

absl::StatusOr<ValueId> ExpandBatchNorm(ops::GraphBuilder& builder, const Binding& binding) {
  const Attributes& attributes = binding.As<CallNode>()->attributes;
  const DType type = builder[binding.operands[0]].type.dtype();
  const DType wide = IsPreciseFloat(type) ? type : DType::kFloat32;
  std::array<ValueId, 5> operands{};
  for (size_t k = 0; k < operands.size(); ++k) {
    HONE_ASSIGN_OR_RETURN(operands[k], AddCast(builder, binding.operands[k], wide));
  }
  const auto [data, gamma, beta, mean, variance] = operands;
  const ValueId epsilon = builder.Scalar(wide, attributes["epsilon"].AsFloat());
  HONE_ASSIGN_OR_RETURN(ValueId scale, builder.Call(Op::kAdd, {variance, epsilon}));
  HONE_ASSIGN_OR_RETURN(scale, builder.Call(Op::kRsqrt, {scale}));
  if (attributes["scale"].AsBool()) {
    HONE_ASSIGN_OR_RETURN(scale, builder.Call(Op::kMultiply, {scale, gamma}));
  }
  HONE_ASSIGN_OR_RETURN(ValueId shift, builder.Call(Op::kMultiply, {mean, scale}));
  HONE_ASSIGN_OR_RETURN(shift, attributes["center"].AsBool()
                                   ? builder.Call(Op::kSubtract, {beta, shift})
                                   : builder.Call(Op::kNegative, {shift}));
  HONE_ASSIGN_OR_RETURN(scale, AlongAxis(builder, binding, scale));
  HONE_ASSIGN_OR_RETURN(shift, AlongAxis(builder, binding, shift));
  HONE_ASSIGN_OR_RETURN(ValueId result, builder.Call(Op::kMultiply, {data, scale}));
  HONE_ASSIGN_OR_RETURN(result, builder.Call(Op::kAdd, {result, shift}));
  HONE_ASSIGN_OR_RETURN(result, AddCast(builder, result, type));
  return builder.Tuple({result, binding.operands[3], binding.operands[4]});
}

absl::StatusOr<ValueId> ExpandPRelu(ops::GraphBuilder& builder, const Binding& binding) {
  const ValueId data = binding.operands[0];
  const ValueId zero = builder.Scalar(binding.type.dtype(), 0);
  HONE_ASSIGN_OR_RETURN(const ValueId slope, AlongAxis(builder, binding, binding.operands[1]));
  HONE_ASSIGN_OR_RETURN(const ValueId negative, builder.Call(Op::kLess, {data, zero}));
  HONE_ASSIGN_OR_RETURN(const ValueId scaled, builder.Call(Op::kMultiply, {data, slope}));
  return builder.Call(Op::kWhere, {negative, scaled, data});
}

absl::StatusOr<ValueId> ExpandSplit(ops::GraphBuilder& builder, const Binding& binding) {
  const Attributes& attributes = binding.As<CallNode>()->attributes;
  const int64_t axis = attributes["axis"].AsInt();
  std::vector<ValueId> parts;
  Size begin = 0;
  for (const Type& part : binding.type.fields()) {
    const Size end = begin + part.sizes()[axis];
    HONE_ASSIGN_OR_RETURN(parts.emplace_back(),
                          AddSlice(builder, binding.operands[0], axis, begin, end));
    begin = end;
  }
  return builder.Tuple(parts);
}

absl::StatusOr<ValueId> Fill(ops::GraphBuilder& builder, const Type& type, double value) {
  return AddBroadcast(builder, builder.Scalar(type.dtype(), value), type.sizes());
}

// A take at one constant index is a slice.
absl::StatusOr<ValueId> NormalizeTake(ops::GraphBuilder& builder, const Binding& binding) {
  const Attributes& attributes = binding.As<CallNode>()->attributes;
  const Array* indices = builder.ConstantOf(binding.operands[1]);
  if (indices == nullptr || indices->size() != 1 || attributes["axis"].IsNone()) {
    return builder.Add(binding);
  }
  const int64_t axis = attributes["axis"].AsInt();
  const Size extent = builder[binding.operands[0]].type.sizes()[axis];
  const int64_t given = indices->GetInt(0);
  const bool from_end =
      given < 0 && IsSigned(indices->type()) && attributes["mode"].AsString() != "clip";
  // The call has made sure that the axis has an element, unless its result is empty.
  const int64_t least = extent.AsInt().value_or(1);
  if (given < (from_end ? -least : 0) || given >= least) return builder.Add(binding);
  const Size index = from_end ? extent + given : given;
  HONE_ASSIGN_OR_RETURN(const ValueId slice,
                        AddSlice(builder, binding.operands[0], axis, index, index + 1));
  return AddReshape(builder, slice, binding.type.sizes());
}

// The scheduler repacks weights anyway, so transposing them first would be a wasted copy.
absl::StatusOr<ValueId> NormalizeProduct(ops::GraphBuilder& builder, const Binding& binding) {
  const CallNode& call = *binding.As<CallNode>();
  Attributes attributes = {{"out_dtype", call.attributes["out_dtype"]}};
  std::vector<ValueId> operands = binding.operands;
  for (const int side : {0, 1}) {
    const char* flag = side == 0 ? "transpose_a" : "transpose_b";
    bool transposed = call.op == Op::kDense ? side == 1 : call.attributes[flag].AsBool();
    const Binding& operand = builder[operands[side]];
    const CallNode* transpose = operand.AsCall(Op::kTranspose);
    if (transpose != nullptr && transpose->attributes["axes"].AsInts() == Ints{1, 0}) {
      operands[side] = operand.operands[0];
      transposed = !transposed;
    }
    attributes.Set(flag, transposed);
  }
  return builder.Call(Op::kMatmul, operands, attributes);
}

absl::StatusOr<ValueId> NormalizeConvolution(ops::GraphBuilder& builder, Binding binding) {
  const Binding& weights = builder[binding.operands[1]];
  if (const CallNode* transpose = weights.AsCall(Op::kTranspose)) {
    Attributes& attributes = std::get<CallNode>(binding.node).attributes;
    const std::string transposed = attributes["kernel_layout"].AsString();
    const Ints axes = transpose->attributes["axes"].AsInts();
    std::string layout = transposed;
    for (size_t axis = 0; axis < axes.size(); ++axis) layout[axes[axis]] = transposed[axis];
    attributes.Set("kernel_layout", layout);
    binding.operands[1] = weights.operands[0];
  }
  return builder.Add(binding);
}

// A pool over the whole image is a plain reduction.
absl::StatusOr<ValueId> NormalizeAdaptivePool(ops::GraphBuilder& builder, const Binding& binding,
                                              Op reduction) {
  const std::string& layout = binding.As<CallNode>()->attributes["layout"].AsString();
  Ints axes;
  for (int axis = 0; axis < binding.type.rank(); ++axis) {
    if (layout[axis] == 'N' || layout[axis] == 'C') continue;
    if (binding.type.sizes()[axis] != 1) return builder.Add(binding);
    axes.push_back(axis);
  }
  return builder.Call(reduction, binding.operands, {{"axis", axes}, {"keepdims", true}});
}

// A routine has its vectors along the last axis, so the axes after its own become one.
absl::StatusOr<ValueId> JoinLastAxes(ops::GraphBuilder& builder, Binding binding) {
  const Sizes shape = binding.type.sizes();
  const int64_t first = binding.As<CallNode>()->attributes["axis"].AsInt() + 1;
  const auto ends_alike = [&](ValueId operand) {
    return std::equal(shape.begin() + first, shape.end(),
                      builder[operand].type.sizes().begin() + first);
  };
  if (first + 1 >= std::ssize(shape) || !std::ranges::all_of(binding.operands, ends_alike))
    return builder.Add(binding);
  for (ValueId& operand : binding.operands) {
    Sizes joined = builder[operand].type.sizes();
    joined[first] = shape.Product(first, std::ssize(shape));
    joined.resize(first + 1);
    HONE_ASSIGN_OR_RETURN(operand, AddReshape(builder, operand, joined));
  }
  HONE_ASSIGN_OR_RETURN(const ValueId result, builder.Add(binding));
  return AddReshape(builder, result, shape);
}

absl::StatusOr<ValueId> NormalizeCall(ops::GraphBuilder& builder, const Binding& binding,
                                      ValueId /*old*/) {
  const std::vector<ValueId>& operands = binding.operands;
  if (const auto* projection = binding.As<ProjectionNode>()) {
    return builder.Projection(operands[0], projection->index);
  }
  const auto* call = binding.As<CallNode>();
  if (call == nullptr) return builder.Add(binding);
  switch (call->op) {
    case Op::kCopy:
      return operands[0];
    case Op::kCast:
      return AddCast(builder, operands[0], binding.type.dtype());
    case Op::kBatchNorm:
      return ExpandBatchNorm(builder, binding);
    case Op::kPRelu:
      return ExpandPRelu(builder, binding);
    case Op::kSplit:
      return ExpandSplit(builder, binding);
    case Op::kTake:
      return NormalizeTake(builder, binding);
    case Op::kScatter:
    case Op::kCumulativeSum:
      return JoinLastAxes(builder, binding);
    case Op::kSizesOf:
      return builder.Call(Op::kSizes, {}, {{"values", builder[operands[0]].type.sizes()}});
    case Op::kZeros:
    case Op::kOnes:
      return Fill(builder, binding.type, call->op == Op::kOnes ? 1 : 0);
    case Op::kFull: {
      HONE_ASSIGN_OR_RETURN(const ValueId value,
                            AddCast(builder, operands[0], binding.type.dtype()));
      return AddBroadcast(builder, value, binding.type.sizes());
    }
    case Op::kBiasAdd: {
      HONE_ASSIGN_OR_RETURN(const ValueId bias, AlongAxis(builder, binding, operands[1]));
      return builder.Call(Op::kAdd, {operands[0], bias});
    }
    case Op::kDropout: {
      HONE_ASSIGN_OR_RETURN(const ValueId mask, Fill(builder, binding.type.fields()[1], 1));
      return builder.Tuple({operands[0], mask});
    }
    case Op::kGlobalAvgPool2d:
    case Op::kAdaptiveAvgPool1d:
    case Op::kAdaptiveAvgPool2d:
    case Op::kAdaptiveAvgPool3d:
      return NormalizeAdaptivePool(builder, binding, Op::kMean);
    case Op::kGlobalMaxPool2d:
    case Op::kAdaptiveMaxPool1d:
    case Op::kAdaptiveMaxPool2d:
    case Op::kAdaptiveMaxPool3d:
      return NormalizeAdaptivePool(builder, binding, Op::kMax);
    default:
      break;
  }
  switch (ops::FamilyOf(call->op)) {
    case ops::OpFamily::kReshape:
      return AddReshape(builder, operands[0], binding.type.sizes());
    case ops::OpFamily::kProduct:
      return NormalizeProduct(builder, binding);
    case ops::OpFamily::kConvolution:
      return NormalizeConvolution(builder, binding);
    default:
      return builder.Add(binding);
  }
}

}  // namespace

absl::StatusOr<Function> NormalizeOperators(const Function& function) {
  return ops::RewriteFunction(function, NormalizeCall);
}

}  // namespace hone::passes
