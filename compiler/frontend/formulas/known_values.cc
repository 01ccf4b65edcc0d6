#include "compiler/frontend/formulas/known_values.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/type.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/size_arithmetic.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone::frontend {

void KnownValues::Offer(ValueId parameter, const Array& value) {
  constexpr int64_t kLargestOffer =
      256;  // Shapes, axes and the like are small; data is not needed.
  if (value.size() <= kLargestOffer && Type::Of(value) == builder_.TypeOf(parameter))
    results_[parameter] = {value};
}

void KnownValues::Truncate(int size) {
  bases_.resize(std::min<size_t>(bases_.size(), size));
  results_.erase(results_.lower_bound(size), results_.end());
  elements_.erase(elements_.lower_bound(size), elements_.end());
}

KnownValues::Basis KnownValues::FindBasis(ValueId value) const {
  const Binding& binding = builder_[value];
  if (binding.As<ParameterNode>() != nullptr)
    return results_.contains(value) ? Basis::kOffers : Basis::kRun;
  const bool is_dataflow =
      binding.As<ConstantNode>() != nullptr ||
      (binding.As<CallNode>() != nullptr && !ReadsContext(binding.As<CallNode>()->op)) ||
      binding.As<ProjectionNode>() != nullptr;
  const auto is_small = [](const Type& type) {
    return !type.HasOpenSize() && ElementCount(type.shape()) <= kMaxSize;
  };
  if (!is_dataflow || !std::ranges::all_of(binding.type.Leaves(), is_small)) return Basis::kRun;
  Basis basis = Basis::kConstants;
  for (const ValueId operand : binding.operands) basis = std::max(basis, bases_[operand]);
  return basis;
}

KnownValues::Basis KnownValues::BasisOf(ValueId value) {
  for (auto next = static_cast<ValueId>(bases_.size()); next <= value; ++next) {
    bases_.push_back(FindBasis(next));
    FindElements(next);
  }
  return bases_[value];
}

void KnownValues::FindElements(ValueId value) {
  constexpr int kLargestFormula = 100;
  const Binding& binding = builder_[value];
  const auto has_elements = [&](ValueId operand) { return elements_.contains(operand); };
  if (std::ranges::none_of(binding.operands, has_elements) ||
      !ops::IsSizeArithmetic(builder_.function(), binding))
    return;
  std::vector<Sizes> operands;
  for (const ValueId operand : binding.operands) {
    std::optional<Sizes> elements = ElementsOf(operand);
    if (!elements) return;
    operands.push_back(*std::move(elements));
  }
  const auto if_short = [](const Size& size) {
    return size.Complexity() <= kLargestFormula ? std::optional(size) : std::nullopt;
  };
  if (const auto result = ops::EvaluateSizes(builder_.function(), binding, operands, if_short))
    elements_[value] = *result;
}

std::optional<Sizes> KnownValues::ElementsOf(ValueId value) {
  if (!IsKnown(value)) {
    const auto found = elements_.find(value);
    return found == elements_.end() ? std::nullopt : std::optional(found->second);
  }
  if (!ops::CanHoldSizes(builder_.TypeOf(value))) return std::nullopt;
  const absl::StatusOr<Array> array = Evaluate(value);
  if (!array.ok()) return std::nullopt;
  Sizes elements;
  for (int64_t i = 0; i < array->size(); ++i) elements.emplace_back(array->GetInt(i));
  return elements;
}

absl::StatusOr<std::vector<Array>> KnownValues::EvaluateBinding(const Binding& binding) const {
  if (const auto* constant = binding.As<ConstantNode>()) return std::vector{constant->value};
  if (const auto* projection = binding.As<ProjectionNode>()) {
    return std::vector{results_.at(binding.operands.front())[projection->index]};
  }
  std::vector<Array> operands;
  operands.reserve(binding.operands.size());
  for (const ValueId operand : binding.operands) operands.push_back(results_.at(operand).front());
  return interpreter::InterpretCall(*binding.As<CallNode>(), operands);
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

}  // namespace hone::frontend
