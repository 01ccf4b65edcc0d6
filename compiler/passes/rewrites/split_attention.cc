#include "compiler/passes/rewrites/split_attention.h"

#include <algorithm>
#include <cstdint>

#include "compiler/passes/call_writer.h"
#include "compiler/passes/rewriting.h"

namespace hone::passes {
namespace {

bool AttendsOnce(const Binding& binding) {
  const CallNode* call = binding.AsCall(Op::kCausalAttention);
  return call != nullptr && call->attributes["parts"] == 0 && binding.type.sizes()[3] == 1 &&
         binding.type.sizes()[4].IsAtLeast(1);
}

absl::StatusOr<ValueId> AttendInParts(ops::GraphBuilder& builder, Binding binding,
                                      ValueId /*old*/) {
  if (!AttendsOnce(binding)) return builder.Add(binding);
  constexpr int64_t kParts = 8;
  const Size depth = binding.type.sizes()[4];
  std::get<CallNode>(binding.node).attributes.Set("parts", kParts);
  CallWriter w(builder);
  const ValueId parts = w.Repeat(binding, binding.operands);
  const auto columns = [&](const Size& begin, const Size& end) {
    return w.Keep(AddSlice(builder, parts, 5, begin, end), parts);
  };
  const ValueId shares = w(Op::kSoftmax, {columns(depth, depth + 1)}, {{"axis", 1}});
  return w.Finish(
      w(Op::kSum, {w(Op::kMultiply, {columns(0, depth), shares})}, {{"axis", Ints{1}}}));
}

}  // namespace

absl::StatusOr<Function> SplitAttention(const Function& function) {
  if (std::ranges::none_of(function.bindings, AttendsOnce)) return function;
  return ops::RewriteFunction(function, AttendInParts);
}

}  // namespace hone::passes
