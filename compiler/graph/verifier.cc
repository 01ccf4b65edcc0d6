#include "compiler/graph/verifier.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "compiler/graph/text/spelling.h"
#include "compiler/graph/typing/type_inference.h"
#include "support/status.h"

namespace hone {
namespace {

absl::StatusOr<Type> ProjectionType(int index, std::span<const Type> operands) {
  if (operands.size() != 1) return BugError("a projection takes one operand");
  const Type& tuple = operands[0];
  if (!tuple.IsTuple() || index < 0 || index >= std::ssize(tuple.fields())) {
    return InvalidError(ToString(tuple), " has no field ", index);
  }
  return tuple.fields()[index];
}

absl::StatusOr<Type> TypeOf(Binding& binding, std::vector<Type> operands, CallRule rule) {
  if (auto* call = std::get_if<CallNode>(&binding.node)) return rule(*call, operands);
  if (binding.As<TupleNode>() != nullptr) return Type::Tuple(std::move(operands));
  if (const auto* projection = binding.As<ProjectionNode>()) {
    return ProjectionType(projection->index, operands);
  }
  if (!operands.empty()) return BugError("a parameter or constant takes no operands");
  if (const auto* constant = binding.As<ConstantNode>()) return Type::Of(constant->value);
  if (!binding.type.IsTensor()) {
    return UnsupportedError("a parameter that is a tuple is not supported: pass its fields");
  }
  return binding.type;
}

// `earlier` are the bindings that it may use.
absl::Status InferTypeAfter(Binding& binding, std::span<const Binding> earlier, CallRule rule) {
  std::vector<Type> operands;
  for (const ValueId operand : binding.operands) {
    if (operand < 0 || operand >= std::ssize(earlier)) {
      return BugError("operand ", operand, " is not an earlier binding");
    }
    operands.push_back(earlier[operand].type);
  }
  HONE_ASSIGN_OR_RETURN(binding.type, TypeOf(binding, std::move(operands), rule));
  return binding.type.Check();
}

absl::Status VerifyBinding(const Function& function, ValueId value, CallRule rule) {
  const Binding& binding = function[value];
  Binding inferred = binding;
  HONE_RETURN_IF_ERROR(InferTypeAfter(inferred, std::span(function.bindings).first(value), rule));
  if (inferred.type != binding.type) {
    return BugError("its type is ", ToString(inferred.type), ", not ", ToString(binding.type));
  }
  if (binding.As<CallNode>() != nullptr && inferred.node != binding.node) {
    return BugError("its attributes are not in their checked form");
  }
  return absl::OkStatus();
}

std::string Describe(const Function& function, ValueId value) {
  const Binding& binding = function[value];
  if (const auto* parameter = binding.As<ParameterNode>()) {
    return absl::StrCat("input '", parameter->name, "'");
  }
  if (!binding.sources.empty()) return absl::StrCat("node '", binding.sources.front(), "'");
  return absl::StrCat("binding ", value, " of @", SpellName(function.name));
}

}  // namespace

absl::Status InferType(Binding& binding, const Function& function, CallRule rule) {
  return InferTypeAfter(binding, function.bindings, rule);
}

absl::Status VerifyNames(const Function& function) {
  std::set<std::string_view> inputs;
  for (const Binding& parameter : function.parameters()) {
    const std::string& name = parameter.As<ParameterNode>()->name;
    if (!inputs.insert(name).second) return InvalidError("two inputs are named '", name, "'");
  }
  const int64_t outputs = function.result_type().LeafCount();
  if (!function.output_names.empty() && std::ssize(function.output_names) != outputs) {
    return InvalidError("there are ", function.output_names.size(), " names for ", outputs,
                        " outputs");
  }
  return absl::OkStatus();
}

absl::Status Verify(const Function& function, CallRule rule) {
  const auto parameter_count = std::ssize(function.parameters());
  for (ValueId value = 0; value < function.size(); ++value) {
    absl::Status status = VerifyBinding(function, value, rule);
    if (value >= parameter_count && function[value].As<ParameterNode>() != nullptr) {
      status.Update(BugError("parameters must come first"));
    }
    if (!status.ok()) return At(Describe(function, value), status);
  }
  if (function.result < 0 || function.result >= function.size()) {
    return BugError("the result of @", SpellName(function.name), " is not a binding");
  }
  return VerifyNames(function);
}

absl::Status Verify(const Module& module, CallRule rule) {
  std::set<std::string_view> names;
  for (const Function& function : module.functions) {
    if (!names.insert(function.name).second) {
      return InvalidError("@", SpellName(function.name), " is defined twice");
    }
    if (IsDataflow(function)) HONE_RETURN_IF_ERROR(Verify(function, rule));
  }
  if (!std::ranges::all_of(module.functions, IsDataflow)) {
    HONE_RETURN_IF_ERROR(InferTypes(module, rule).status());
  }
  return names.contains("main") ? absl::OkStatus() : InvalidError("there is no @main");
}

}  // namespace hone
