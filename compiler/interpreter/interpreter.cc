#include "compiler/interpreter/interpreter.h"

#include <optional>
#include <utility>
#include <variant>

#include "compiler/interpreter/program_interpreter.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/ops/checks.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::interpreter {
namespace {

// A value is the tensors in it, from left to right.
using Results = std::vector<Array>;

Results Project(const Results& tuple, const Type& type, int index) {
  const std::span fields(type.fields());
  auto begin = tuple.begin();
  for (const Type& field : fields.first(index)) begin += field.LeafCount();
  return {begin, begin + fields[index].LeafCount()};
}

absl::StatusOr<Results> InterpretStatic(const Workload& workload, std::span<const Array> inputs) {
  return InterpretWorkload(workload, inputs);
}

absl::StatusOr<Results> Evaluate(const Function& function, const Binding& binding,
                                 const std::vector<Results>& values, WorkloadRunner run) {
  if (const auto* constant = binding.As<ConstantNode>()) return Results{constant->value};
  if (const auto* projection = binding.As<ProjectionNode>()) {
    const ValueId tuple = binding.operands[0];
    return Project(values[tuple], function[tuple].type, projection->index);
  }
  Results operands;
  for (const ValueId operand : binding.operands) {
    operands.insert(operands.end(), values[operand].begin(), values[operand].end());
  }
  const auto* call = binding.As<CallNode>();
  if (call == nullptr) return operands;
  absl::StatusOr<Results> results = InterpretCall(*call, operands, run);
  return results.ok() ? results : At(ops::PlaceOf(binding), results.status());
}

}  // namespace

absl::StatusOr<std::vector<Array>> InterpretCall(const CallNode& call,
                                                 std::span<const Array> operands,
                                                 WorkloadRunner run) {
  if (call.IsDynamic()) {
    Sizes values;
    for (int64_t k = 0; k < operands.back().size(); ++k)
      values.emplace_back(operands.back().GetInt(k));
    SizeChecks none;
    HONE_ASSIGN_OR_RETURN(const CallNode bound, ops::BindDynamicCall(call, values, none));
    return InterpretCall(bound, operands.first(operands.size() - 1), run);
  }
  std::vector<Type> types;
  for (const Array& operand : operands) types.push_back(Type::Of(operand));
  HONE_ASSIGN_OR_RETURN(const Workload workload, ops::WorkloadOfCall(call, types));
  if (!operands.empty()) {
    if (const std::optional<ops::Demand> demand = ops::DemandOf(call, operands[0].shape()))
      HONE_RETURN_IF_ERROR(ops::Enforce(*demand, operands[demand->operand]));
  }
  return run(workload, operands);
}

absl::StatusOr<std::vector<Array>> InterpretCall(const CallNode& call,
                                                 std::span<const Array> operands) {
  return InterpretCall(call, operands, InterpretStatic);
}

absl::StatusOr<std::vector<Array>> Interpret(const Module& module, std::span<const Array> inputs) {
  return Interpret(module, inputs, InterpretStatic);
}

absl::StatusOr<std::vector<Array>> Interpret(const Module& module, std::span<const Array> inputs,
                                             WorkloadRunner run) {
  const Function& function = module.main();
  const std::span<const Binding> parameters = function.parameters();
  if (inputs.size() != parameters.size()) {
    return InvalidError("the model takes ", parameters.size(), " inputs, not ", inputs.size());
  }
  std::vector<Results> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!Matches(Type::Of(inputs[i]), parameters[i].type)) {
      return InvalidError("input '", parameters[i].As<ParameterNode>()->name, "' must be ",
                          ToString(parameters[i].type), ", not ", ToString(Type::Of(inputs[i])));
    }
    values.push_back({inputs[i]});
  }
  if (!IsDataflow(function)) return InterpretProgram(module, inputs, run);
  std::vector<int> uses_left = CountUses(function);
  for (const Binding& binding : std::span(function.bindings).subspan(inputs.size())) {
    HONE_ASSIGN_OR_RETURN(Results value, Evaluate(function, binding, values, run));
    values.push_back(std::move(value));
    for (const ValueId operand : binding.operands) {
      if (--uses_left[operand] == 0) values[operand].clear();
    }
  }
  return std::move(values[function.result]);
}

}  // namespace hone::interpreter
