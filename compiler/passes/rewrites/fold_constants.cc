#include "compiler/passes/rewrites/fold_constants.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/ops/checks.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// In elements: what any call may give, and what no call may grow to.
constexpr int64_t kSmallConstant = int64_t{1} << 16U;
constexpr int64_t kHugeConstant = int64_t{1} << 28U;
// A chain of calls is evaluated as one workload, of about this many.
constexpr int kLongestChain = 16;

// The values that weights are made from. Only weights that are constants can be packed ahead.
std::vector<bool> FindWeights(const Function& function) {
  std::vector<bool> is_constant(function.size());
  for (ValueId value = 0; value < function.size(); ++value) {
    is_constant[value] =
        function[value].As<ParameterNode>() == nullptr &&
        std::ranges::all_of(function[value].operands,
                            [&](ValueId operand) -> bool { return is_constant[operand]; });
  }
  std::vector<bool> is_weight(function.size());
  for (ValueId value = function.size() - 1; value >= 0; --value) {
    const Binding& binding = function[value];
    if (is_weight[value]) {
      for (const ValueId operand : binding.operands) is_weight[operand] = true;
    } else if (IsCallOf(binding, ops::OpFamily::kProduct) ||
               IsCallOf(binding, ops::OpFamily::kConvolution)) {
      if (is_constant[binding.operands[1]]) is_weight[binding.operands[1]] = true;
    }
  }
  return is_weight;
}

// The constants, and the calls that will become constants.
std::vector<bool> FindKnownValues(const Function& function, std::span<const ValueId> failing) {
  const std::vector<bool> is_weight = FindWeights(function);
  // Quantised weights stay narrow, for UseIntegerProducts.
  std::vector<bool> stays(function.size());
  for (const Binding& binding : function.bindings) {
    if (!IsCallOf(binding, ops::OpFamily::kProduct) &&
        !IsCallOf(binding, ops::OpFamily::kConvolution))
      continue;
    for (const ValueId operand : binding.operands)
      stays[operand] = WidensQuantized(function[operand]);
  }
  for (const ValueId value : failing) stays[value] = true;
  std::vector<bool> known(function.size());
  for (ValueId value = 0; value < function.size(); ++value) {
    const Binding& binding = function[value];
    known[value] = binding.As<ConstantNode>() != nullptr;
    if (stays[value] || binding.As<CallNode>() == nullptr || !binding.type.IsTensor() ||
        binding.type.HasOpenSize() || binding.As<CallNode>()->attributes.HasSymbols() ||
        !std::ranges::all_of(binding.operands,
                             [&](ValueId operand) -> bool { return known[operand]; })) {
      continue;
    }
    int64_t largest = 0;
    int64_t total = 0;
    for (const ValueId operand : binding.operands) {
      const int64_t count = ElementCount(function[operand].type.shape());
      largest = std::max(largest, count);
      total = std::min(total + count, kHugeConstant);
    }
    const int64_t limit = is_weight[value] ? kHugeConstant : std::max(total, kSmallConstant);
    known[value] = ElementCount(binding.type.shape()) <= std::max(limit, largest);
  }
  return known;
}

class ConstantFolder {
 public:
  ConstantFolder(const Function& function, Evaluator evaluate, std::span<const ValueId> failing)
      : function_(function),
        evaluate_(evaluate),
        known_(FindKnownValues(function, failing)),
        users_(FindUsers(function)),
        uses_left_(CountUses(function)),
        arrays_(function.size()),
        chain_length_(function.size()) {}

  absl::StatusOr<Function> Fold() {
    return ops::RewriteFunction(
        function_, [&](ops::GraphBuilder& builder, const Binding& binding, ValueId old) {
          return Rewrite(builder, binding, old);
        });
  }

  // The calls that were folded though their checks fail.
  const std::vector<ValueId>& failing() const { return failing_; }

 private:
  static constexpr ValueId kNoBinding = -1;

  absl::StatusOr<ValueId> Rewrite(ops::GraphBuilder& builder, const Binding& binding,
                                  ValueId value) {
    if (!known_[value]) return builder.Add(binding);
    if (const std::optional<ops::Demand> demand = ops::DemandOf(function_, function_[value])) {
      const ValueId tested = function_[value].operands[demand->operand];
      if (!ops::Enforce(*demand, arrays_[tested].value_or(Array())).ok()) failing_.push_back(value);
    }
    if (const Array* constant = ConstantOf(binding)) {
      arrays_[value] = *constant;
    } else if (!DeferToUser(value)) {
      HONE_ASSIGN_OR_RETURN(arrays_[value], Evaluate(value));
    }
    // A value that only folded calls use gets no binding, so that its array can be freed.
    const std::optional<Array>& array = arrays_[value];
    const bool needed = !std::ranges::all_of(users_[value], [&](ValueId u) { return IsKnown(u); });
    return array && needed ? builder.Constant(*array) : kNoBinding;
  }

  bool IsKnown(ValueId user) const { return user < function_.size() && known_[user]; }
  bool StandsAlone(ValueId value) const {
    return IsReshape(value) || IsCallOf(function_[value], ops::OpFamily::kRoutine);
  }
  bool IsReshape(ValueId value) const {
    return IsCallOf(function_[value], ops::OpFamily::kReshape);
  }

  // Whether to leave `value` to the workload of its only user.
  bool DeferToUser(ValueId value) {
    int length = 1;
    for (const ValueId operand : function_[value].operands) length += chain_length_[operand];
    const std::vector<ValueId>& users = users_[value];
    if (length >= kLongestChain || users.size() != 1 || !IsKnown(users[0]) || StandsAlone(value) ||
        StandsAlone(users[0])) {
      return false;
    }
    const Binding& user = function_[users[0]];
    const std::optional<ops::Demand> demand = ops::DemandOf(function_, user);
    if (demand && user.operands[demand->operand] == value) return false;
    chain_length_[value] = length;
    return true;
  }

  // Uses an array, and lets go of it after its last use.
  Array Take(ValueId value) {
    Array array = arrays_[value].value_or(Array());
    if (--uses_left_[value] == 0) arrays_[value].reset();
    return array;
  }

  absl::StatusOr<TensorRef> Define(ValueId value, WorkloadBuilder& builder,
                                   std::vector<Array>& inputs) {
    const Binding& binding = function_[value];
    if (arrays_[value]) {
      inputs.push_back(Take(value));
      return builder.Input(binding.type.dtype(), ToExtents(binding.type.shape()));
    }
    std::vector<TensorRef> operands;
    for (const ValueId operand : binding.operands) {
      HONE_ASSIGN_OR_RETURN(operands.emplace_back(), Define(operand, builder, inputs));
    }
    HONE_ASSIGN_OR_RETURN(const std::vector<TensorRef> results,
                          ops::DefineCall(*binding.As<CallNode>(), operands, builder));
    return results[0];
  }

  absl::StatusOr<Array> Evaluate(ValueId value) {
    const Binding& binding = function_[value];
    if (IsReshape(value)) return Take(binding.operands[0]).Reshaped(binding.type.shape());
    WorkloadBuilder builder;
    std::vector<Array> inputs;
    HONE_ASSIGN_OR_RETURN(const TensorRef result, Define(value, builder, inputs));
    builder.Output(result);
    HONE_ASSIGN_OR_RETURN(const std::vector<Array> outputs, evaluate_(builder.workload(), inputs));
    return outputs[0].Reshaped(binding.type.shape());
  }

  const Function& function_;
  Evaluator evaluate_;
  std::vector<bool> known_;
  std::vector<std::vector<ValueId>> users_;
  std::vector<int> uses_left_;
  std::vector<std::optional<Array>> arrays_;
  std::vector<int> chain_length_;  // Of the calls that are deferred.
  std::vector<ValueId> failing_;
};

}  // namespace

absl::StatusOr<Function> FoldConstants(const Function& function, Evaluator evaluate) {
  ConstantFolder folder(function, evaluate, {});
  absl::StatusOr<Function> folded = folder.Fold();
  if (folder.failing().empty()) return folded;
  // Only a run may fail, since the function may be a branch that is never taken.
  return ConstantFolder(function, evaluate, folder.failing()).Fold();
}

}  // namespace hone::passes
