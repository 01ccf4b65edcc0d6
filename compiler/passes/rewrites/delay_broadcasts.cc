#include "compiler/passes/rewrites/delay_broadcasts.h"

#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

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
                        is_broadcast ? narrow.operands[0] : builder.Add(narrow));
  if (builder[value].type == binding.type) return value;
  return AddBroadcast(builder, value, binding.type.sizes());
}

}  // namespace

absl::StatusOr<Function> DelayBroadcasts(const Function& function) {
  return ops::RewriteFunction(function, DelayBroadcast);
}

}  // namespace hone::passes
