#include "compiler/passes/rewrites/delay_broadcasts.h"

#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// Broadcasts just the axes that may or may not be 1. That takes a copy, and the rest only a view.
absl::StatusOr<ValueId> SettleDoubts(ops::GraphBuilder& builder, ValueId value,
                                     const Sizes& shape) {
  Sizes settled = builder[value].type.sizes();
  if (!MayOrMayNotBroadcast(settled, shape)) return value;
  for (int64_t back = 1; back <= std::ssize(settled); ++back) {
    if (settled.end()[-back] != 1) settled.end()[-back] = shape.end()[-back];
  }
  return AddBroadcast(builder, value, settled);
}

absl::StatusOr<ValueId> DelayBroadcast(ops::GraphBuilder& builder, const Binding& binding,
                                       ValueId /*old*/) {
  const bool is_broadcast = binding.AsCall(Op::kBroadcastTo) != nullptr;
  if (!is_broadcast && !IsCallOf(binding, ops::OpFamily::kElementwise)) return builder.Add(binding);
  Binding narrow = binding;
  for (ValueId& operand : narrow.operands) {
    const Binding& source = builder[operand];
    if (source.AsCall(Op::kBroadcastTo) != nullptr &&
        !MayOrMayNotBroadcast(builder[source.operands[0]].type.sizes(), source.type.sizes())) {
      operand = source.operands[0];
    }
  }
  HONE_ASSIGN_OR_RETURN(const ValueId value,
                        is_broadcast
                            ? SettleDoubts(builder, narrow.operands[0], binding.type.sizes())
                            : builder.Add(narrow));
  if (builder[value].type == binding.type) return value;
  return AddBroadcast(builder, value, binding.type.sizes());
}

}  // namespace

absl::StatusOr<Function> DelayBroadcasts(const Function& function) {
  return ops::RewriteFunction(function, DelayBroadcast);
}

}  // namespace hone::passes
