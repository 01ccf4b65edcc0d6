#include "compiler/graph/typing/elaboration.h"

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "support/status.h"

namespace hone {
namespace {

constexpr int64_t kMostKnownElements = 4096;
constexpr int kDeepestKnownValue = 200;

}  // namespace

// Only as far as tuples are written out.
std::vector<ValueId> Elaboration::LeavesOf(ValueId call) const {
  std::vector<ValueId> leaves;
  for (const ValueId operand : function_[call].operands) {
    const bool is_tuple = function_[operand].As<TupleNode>() != nullptr;
    for (const ValueId leaf : is_tuple ? LeavesOf(operand) : std::vector{operand})
      leaves.push_back(leaf);
  }
  return leaves;
}

std::optional<Array> Elaboration::Evaluate(const Binding& binding, Lookup operand) const {
  if (const auto* constant = binding.As<ConstantNode>()) {
    return constant->value.size() <= kMostKnownElements ? std::optional(constant->value)
                                                        : std::nullopt;
  }
  if (IsDraft(binding, DraftNode::Kind::kAscription)) return operand(binding.operands[0]);
  const auto* call = binding.As<CallNode>();
  if (call == nullptr || !binding.type.IsTensor() || binding.type.HasOpenSize() ||
      call->IsDynamic() || ElementCount(binding.type.shape()) > kMostKnownElements) {
    return std::nullopt;
  }
  std::vector<Array> operands;
  for (const ValueId id : binding.operands) {
    const std::optional<Array> array = operand(id);
    if (!array) return std::nullopt;
    operands.push_back(*array);
  }
  const absl::StatusOr<std::vector<Array>> results = context_.dialect->Evaluate(*call, operands);
  return results.ok() ? std::optional(results->front()) : std::nullopt;
}

std::optional<Array> Elaboration::Known(ValueId value, int depth) {
  if (depth > kDeepestKnownValue) return std::nullopt;
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  const auto outer = [&](ValueId operand) { return Known(operand, depth + 1); };
  const auto expansion = expansions_.find(value);
  if (expansion == expansions_.end()) return known_[value] = Evaluate(function_[value], outer);

  const Function& inner = expansion->second;
  const std::vector<ValueId> leaves = LeavesOf(value);
  if (leaves.size() != inner.parameters().size()) return std::nullopt;
  std::vector<std::optional<Array>> values;
  for (const Binding& binding : inner.bindings) {
    values.push_back(values.size() < leaves.size()
                         ? outer(leaves[values.size()])
                         : Evaluate(binding, [&](ValueId id) { return values[id]; }));
  }
  return known_[value] = values[inner.result];
}

absl::StatusOr<Type> Elaboration::Expand(ValueId call, std::string_view name,
                                         const Attributes& attributes,
                                         std::span<const Type> leaves) {
  const std::vector<ValueId> values = LeavesOf(call);
  const auto known = [&](size_t operand) {
    return values.size() == leaves.size() ? Known(values[operand], 0) : std::nullopt;
  };
  HONE_ASSIGN_OR_RETURN(Function expansion,
                        context_.dialect->Expand({name, attributes, leaves, known}));
  return (expansions_[call] = std::move(expansion)).result_type();
}

absl::StatusOr<Function> Elaboration::Finish() const {
  Function result{.name = function_.name,
                  .output_names = function_.output_names,
                  .type_variables = function_.type_variables};
  std::vector<ValueId> copies;
  for (ValueId value = 0; value < function_.size(); ++value) {
    Binding binding = function_[value];
    const auto expansion = expansions_.find(value);
    const bool unpacks =
        expansion != expansions_.end() || binding.AsCall(Op::kConcatenate) != nullptr;
    std::vector<ValueId> operands;
    for (const ValueId operand : binding.operands) {
      const Type type = unpacks ? function_[operand].type : Type::Unknown();
      for (const ValueId leaf : Unpack(copies[operand], type, result)) operands.push_back(leaf);
    }
    if (expansion != expansions_.end()) {
      const ValueId first = result.size();
      copies.push_back(Inline(expansion->second, operands, result));
      for (Binding& added : std::span(result.bindings).subspan(first)) {
        if (added.As<CallNode>() != nullptr) added.sources = binding.sources;
      }
    } else if (IsDraft(binding, DraftNode::Kind::kAscription)) {
      copies.push_back(operands[0]);
    } else {
      if (const auto* missing = binding.As<DraftNode>()) {
        HONE_ASSIGN_OR_RETURN(Array array,
                              context_.invent_constant(binding.type, std::stoll(missing->name)));
        binding.node = ConstantNode{std::move(array)};
      }
      binding.operands = std::move(operands);
      copies.push_back(result.size());
      result.bindings.push_back(std::move(binding));
    }
  }
  result.result = copies[function_.result];
  return result;
}

}  // namespace hone
