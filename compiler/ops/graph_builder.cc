#include "compiler/ops/graph_builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/graph/verifier.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::ops {

ValueId GraphBuilder::Parameter(std::string name, Type type) {
  function_.bindings.push_back({.node = ParameterNode{std::move(name)}, .type = std::move(type)});
  return function_.size() - 1;
}

ValueId GraphBuilder::Constant(Array value) {
  Type type = Type::Of(value);
  function_.bindings.push_back({.node = ConstantNode{std::move(value)}, .type = std::move(type)});
  return function_.size() - 1;
}

ValueId GraphBuilder::Scalar(DType type, double value) {
  return Constant(Array::FromFloats(type, {}, {&value, 1}));
}

absl::StatusOr<ValueId> GraphBuilder::Call(Op op, std::vector<ValueId> operands,
                                           Attributes attributes) {
  return Add({.node = CallNode{op, std::move(attributes)},
              .operands = std::move(operands),
              .sources = sources_});
}

absl::StatusOr<ValueId> GraphBuilder::Tuple(std::vector<ValueId> fields) {
  return Add({.node = TupleNode{}, .operands = std::move(fields)});
}

absl::StatusOr<ValueId> GraphBuilder::Projection(ValueId tuple, int index) {
  const Binding& source = function_[tuple];
  if (source.As<TupleNode>() != nullptr && index >= 0 && index < std::ssize(source.operands)) {
    return source.operands[index];
  }
  return Add({.node = ProjectionNode{index}, .operands = {tuple}});
}

absl::StatusOr<ValueId> GraphBuilder::Add(Binding binding) {
  HONE_RETURN_IF_ERROR(InferType(binding, function_, CheckCall));
  function_.bindings.push_back(std::move(binding));
  return function_.size() - 1;
}

ValueId GraphBuilder::Append(Binding binding) {
  function_.bindings.push_back(std::move(binding));
  return function_.size() - 1;
}

const Array* GraphBuilder::ConstantOf(ValueId value) const {
  const auto* constant = function_[value].As<ConstantNode>();
  return constant == nullptr ? nullptr : &constant->value;
}

absl::StatusOr<Function> GraphBuilder::Finish(ValueId result,
                                              std::vector<std::string> output_names) && {
  if (result < 0 || result >= function_.size()) return BugError("the result is not a binding");
  function_.result = result;
  function_.output_names = std::move(output_names);
  std::vector<ValueId> order(function_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(
      order, [&](ValueId value) { return function_[value].As<ParameterNode>() != nullptr; });
  Function function = SelectBindings(std::move(function_), order);
  // Add has checked the rest.
  for (const Binding& binding : function.bindings) {
    if (const auto* parameter = binding.As<ParameterNode>()) {
      Binding copy = binding;
      HONE_RETURN_IF_ERROR(
          At(absl::StrCat("input '", parameter->name, "'"), InferType(copy, function, CheckCall)));
    }
    HONE_RETURN_IF_ERROR(binding.type.Check());
  }
  HONE_RETURN_IF_ERROR(VerifyNames(function));
  return function;
}

absl::StatusOr<Function> RewriteFunction(const Function& function, BindingRewrite rewrite) {
  GraphBuilder builder;
  std::vector<ValueId> replacements;
  for (ValueId old = 0; old < function.size(); ++old) {
    Binding binding = function[old];
    for (ValueId& operand : binding.operands) operand = replacements[operand];
    builder.SetSources(binding.sources);
    const absl::StatusOr<ValueId> replacement = rewrite(builder, binding, old);
    if (!replacement.ok()) {
      if (binding.sources.empty()) return replacement.status();
      return At(absl::StrCat("node '", binding.sources.front(), "'"), replacement.status());
    }
    replacements.push_back(*replacement);
  }
  HONE_ASSIGN_OR_RETURN(Function rewritten, std::move(builder).Finish(replacements[function.result],
                                                                      function.output_names));
  rewritten.name = function.name;
  return RemoveUnused(std::move(rewritten));
}

}  // namespace hone::ops
