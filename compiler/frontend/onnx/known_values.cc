#include "compiler/frontend/onnx/known_values.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/type.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone {

bool KnownValues::IsKnown(ValueId value) {
  const auto is_small = [](const Type& type) { return ElementCount(type.shape()) <= kMaxSize; };
  const auto is_known = [&](ValueId operand) -> bool { return known_[operand]; };
  for (auto next = static_cast<ValueId>(known_.size()); next <= value; ++next) {
    const Binding& binding = builder_[next];
    known_.push_back(binding.As<ParameterNode>() == nullptr &&
                     std::ranges::all_of(binding.operands, is_known) &&
                     std::ranges::all_of(binding.type.Leaves(), is_small));
  }
  return known_[value];
}

absl::StatusOr<std::vector<Array>> KnownValues::EvaluateBinding(const Binding& binding) const {
  if (const auto* constant = binding.As<ConstantNode>()) return std::vector{constant->value};
  if (const auto* projection = binding.As<ProjectionNode>()) {
    return std::vector{results_.at(binding.operands.front())[projection->index]};
  }
  std::vector<Array> operands;
  operands.reserve(binding.operands.size());
  for (const ValueId operand : binding.operands) operands.push_back(results_.at(operand).front());
  if (const auto* call = binding.As<CallNode>()) return InterpretCall(*call, operands);
  return operands;
}

absl::StatusOr<Array> KnownValues::Evaluate(ValueId value) {
  std::vector<ValueId> pending = {value};
  while (!pending.empty()) {
    const ValueId next = pending.back();
    const size_t depth = pending.size();
    for (const ValueId operand : builder_[next].operands) {
      if (!results_.contains(operand)) pending.push_back(operand);
    }
    if (pending.size() > depth) continue;
    pending.pop_back();
    if (results_.contains(next)) continue;
    HONE_ASSIGN_OR_RETURN(std::vector<Array> result, EvaluateBinding(builder_[next]));
    results_.emplace(next, std::move(result));
  }
  return results_.at(value).front();
}

}  // namespace hone
