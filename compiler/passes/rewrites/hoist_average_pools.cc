#include "compiler/passes/rewrites/hoist_average_pools.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

using Users = std::vector<std::vector<ValueId>>;

bool AllAre(const Attribute& list, int64_t value) {
  return std::ranges::all_of(list.AsList(), [&](const Attribute& item) { return item == value; });
}

bool IsPointwise(const Function& function, const Binding& binding, const std::string& layout) {
  const CallNode* call = binding.AsCall(Op::kConv2d);
  if (call == nullptr) return false;
  const Attributes& attributes = call->attributes;
  const Shape& kernel = function[binding.operands[1]].type.shape();
  const std::string& kernel_layout = attributes["kernel_layout"].AsString();
  return kernel[kernel_layout.find('H')] == 1 && kernel[kernel_layout.find('W')] == 1 &&
         AllAre(attributes["strides"], 1) && AllAre(attributes["padding"], 0) &&
         attributes["data_layout"].AsString() == layout && attributes["out_layout"].IsNone() &&
         function[binding.operands[0]].type.dtype() == binding.type.dtype();
}

// Matches pool(convolution + bias). Padding would take the bias's place in some averages.
bool CanHoist(const Function& function, const Users& users, const Binding& pool) {
  const CallNode* call = pool.AsCall(Op::kAvgPool2d);
  if (call == nullptr || !IsPreciseFloat(pool.type.dtype()) ||
      !AllAre(call->attributes["padding"], 0) || call->attributes["ceil_mode"].AsBool()) {
    return false;
  }
  const Binding& sum = function[pool.operands[0]];
  if (sum.AsCall(Op::kAdd) == nullptr || users[pool.operands[0]].size() != 1) return false;
  const Binding& convolution = function[sum.operands[0]];
  const std::string& layout = call->attributes["layout"].AsString();
  return users[sum.operands[0]].size() == 1 && IsPointwise(function, convolution, layout) &&
         VariesOnlyAlong(function[sum.operands[1]].type.sizes(), convolution.type.sizes(),
                         static_cast<int64_t>(layout.find('C')));
}

}  // namespace

absl::StatusOr<Function> HoistAveragePools(const Function& function) {
  const Users users = FindUsers(function);
  return ops::RewriteFunction(function,
                              [&](ops::GraphBuilder& builder, const Binding& binding,
                                  ValueId old) -> absl::StatusOr<ValueId> {
                                if (!CanHoist(function, users, function[old]))
                                  return builder.Add(binding);
                                Binding pool = binding;
                                Binding sum = builder[pool.operands[0]];
                                Binding convolution = builder[sum.operands[0]];
                                pool.operands[0] = convolution.operands[0];
                                HONE_ASSIGN_OR_RETURN(convolution.operands[0], builder.Add(pool));
                                HONE_ASSIGN_OR_RETURN(sum.operands[0], builder.Add(convolution));
                                return builder.Add(sum);
                              });
}

}  // namespace hone::passes
