#include "compiler/passes/rewrites/delay_reshapes.h"

#include <cstddef>
#include <optional>
#include <vector>

#include "compiler/passes/fusion/strided_layout.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// The shape before a reshape that merges the axes of something computed.
std::optional<Sizes> ShapeBeforeMerge(const ops::GraphBuilder& builder, const Binding& binding) {
  if (binding.AsCall(Op::kReshape) == nullptr) return std::nullopt;
  const Binding& source = builder[binding.operands[0]];
  if (source.As<CallNode>() == nullptr || IsCallOf(source, ops::OpFamily::kMovement) ||
      OnlySplitsAxes(source.type.sizes(), binding.type.sizes())) {
    return std::nullopt;
  }
  return source.type.sizes();
}

// The shape in which `operand` broadcasts to `before` just as it now does to `after`.
std::optional<Sizes> OperandShape(const Sizes& operand, const Sizes& after, const Sizes& before) {
  if (operand.Product() == 1) return Sizes();
  StridedLayout broadcast = DenseLayout(WithRank(operand, std::ssize(after)));
  broadcast.shape = after;
  const std::optional<StridedLayout> reshaped = Reshape(broadcast, before);
  if (!reshaped) return std::nullopt;
  Sizes shape = before;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (reshaped->strides[axis] == 0) shape[axis] = 1;
  }
  return shape;
}

absl::StatusOr<ValueId> DelayReshape(ops::GraphBuilder& builder, const Binding& binding,
                                     ValueId /*old*/) {
  if (binding.AsCall(Op::kReshape) != nullptr) {
    return AddReshape(builder, binding.operands[0], binding.type.sizes());
  }
  if (!IsCallOf(binding, ops::OpFamily::kElementwise)) return builder.Add(binding);
  const Sizes& after = binding.type.sizes();
  std::optional<Sizes> before;
  for (const ValueId operand : binding.operands) {
    if (!before && builder[operand].type.sizes() == after) {
      before = ShapeBeforeMerge(builder, builder[operand]);
    }
  }
  if (!before) return builder.Add(binding);
  Binding early = binding;
  for (ValueId& operand : early.operands) {
    const std::optional<Sizes> shape = OperandShape(builder[operand].type.sizes(), after, *before);
    if (!shape) return builder.Add(binding);
    HONE_ASSIGN_OR_RETURN(operand, AddReshape(builder, operand, *shape));
  }
  HONE_ASSIGN_OR_RETURN(const ValueId value, builder.Add(early));
  return AddReshape(builder, value, after);
}

}  // namespace

absl::StatusOr<Function> DelayReshapes(const Function& function) {
  return ops::RewriteFunction(function, DelayReshape);
}

}  // namespace hone::passes
