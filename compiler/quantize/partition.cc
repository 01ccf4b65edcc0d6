#include "compiler/quantize/partition.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::quantize {
namespace {

// Constants belong to whichever part uses them. The caller's values come before all three.
enum Part : int8_t { kConstant = -2, kCaller, kInputs, kMiddle, kOutputs };

constexpr auto kNames = std::to_array({"quantize_inputs", "quantized_main", "dequantize_outputs"});

bool HasFloats(const Type& type) {
  return std::ranges::any_of(type.Leaves(), [](const Type& leaf) { return IsFloat(leaf.dtype()); });
}

// The inputs' part goes up to the first integers, and the outputs' from the last.
std::vector<Part> AssignParts(const Function& function) {
  std::vector<Part> parts(function.size());
  std::vector<bool> feeds_integers(function.size());
  for (ValueId value = function.size() - 1; value >= 0; --value) {
    const bool passes_on = feeds_integers[value] || (!HasFloats(function[value].type) &&
                                                     function[value].As<TupleNode>() == nullptr);
    feeds_integers[value] = passes_on;
    for (const ValueId operand : function[value].operands)
      feeds_integers[operand] = feeds_integers[operand] || passes_on;
  }
  for (ValueId value = 0; value < function.size(); ++value) {
    const Binding& binding = function[value];
    const auto all_operands = [&](auto holds) {
      return std::ranges::all_of(binding.operands, holds);
    };
    if (binding.As<ParameterNode>() != nullptr) {
      parts[value] = kCaller;
    } else if (all_operands([&](ValueId v) { return parts[v] == kConstant; })) {
      parts[value] = kConstant;
    } else if (!feeds_integers[value]) {
      parts[value] = kOutputs;
    } else {
      const bool is_early = all_operands([&](ValueId v) {
        return parts[v] == kConstant || (parts[v] <= kInputs && HasFloats(function[v].type));
      });
      parts[value] = is_early ? kInputs : kMiddle;
    }
  }
  return parts;
}

class Partitioner {
 public:
  explicit Partitioner(const Function& function)
      : function_(function), parts_(AssignParts(function)) {}

  Module Run() const {
    Module module;
    std::vector<ValueId> live;
    for (ValueId value = 0; value < std::ssize(function_.parameters()); ++value)
      live.push_back(value);
    for (const Part part : {kInputs, kMiddle, kOutputs}) {
      std::vector<ValueId> next = LiveAfter(part);
      module.functions.push_back(Extract(part, live, next));
      live = std::move(next);
    }
    module.functions.push_back(Chain(module.functions));
    return module;
  }

 private:
  // What later parts need.
  std::vector<ValueId> LiveAfter(Part part) const {
    if (part == kOutputs) return {function_.result};
    std::vector<bool> is_needed(function_.size());
    is_needed[function_.result] = true;
    for (ValueId value = 0; value < function_.size(); ++value) {
      if (parts_[value] <= part) continue;
      for (const ValueId operand : function_[value].operands) is_needed[operand] = true;
    }
    std::vector<ValueId> live;
    for (ValueId value = 0; value < function_.size(); ++value) {
      if (is_needed[value] && parts_[value] != kConstant && parts_[value] <= part)
        live.push_back(value);
    }
    return live;
  }

  Function Extract(Part part, const std::vector<ValueId>& inputs,
                   const std::vector<ValueId>& outputs) const {
    Function extracted{.name = kNames[part]};
    std::map<ValueId, ValueId> copies;
    for (const ValueId input : inputs) {
      const Node node = part == kInputs ? function_[input].node
                                        : ParameterNode{absl::StrCat("input", copies.size())};
      copies.emplace(input, extracted.Add(node, {}, function_[input].type));
    }
    for (ValueId value = 0; value < function_.size(); ++value) {
      if (parts_[value] != part && parts_[value] != kConstant) continue;
      Binding binding = function_[value];
      for (ValueId& operand : binding.operands) operand = copies.at(operand);
      copies[value] = extracted.size();
      extracted.bindings.push_back(std::move(binding));
    }
    std::vector<ValueId> results;
    std::vector<Type> types;
    for (const ValueId output : outputs) {
      results.push_back(copies.at(output));
      types.push_back(function_[output].type);
    }
    const bool is_single = part != kInputs && results.size() == 1;
    extracted.result =
        is_single ? results[0] : extracted.Add(TupleNode{}, results, Type::Tuple(types));
    if (part == kOutputs) extracted.output_names = function_.output_names;
    return RemoveUnused(std::move(extracted));
  }

  Function Chain(const std::vector<Function>& parts) const {
    Function main{.output_names = function_.output_names};
    std::vector<ValueId> values;
    for (const Binding& parameter : function_.parameters())
      values.push_back(main.Add(parameter.node, {}, parameter.type));
    for (const Function& part : parts) {
      std::vector<Type> types;
      for (const Binding& parameter : part.parameters()) types.push_back(parameter.type);
      if (&part != parts.data()) values = Unpack(main.result, main.result_type(), main);
      values.insert(values.begin(), main.Add(GlobalNode{part.name}, {},
                                             Type::FunctionOf(types, part.result_type())));
      main.result = main.Add(ApplyNode{}, values, part.result_type());
    }
    return main;
  }

  const Function& function_;
  std::vector<Part> parts_;
};

std::string Describe(const Binding& binding) {
  const auto* call = binding.As<CallNode>();
  if (call == nullptr) return "a tensor";
  return absl::StrCat(OpName(call->op), binding.sources.empty() ? "" : " in '",
                      absl::StrJoin(binding.sources, "', '"), binding.sources.empty() ? "" : "'");
}

absl::Status CheckFullyIntegral(const Module& module) {
  using enum Op;
  constexpr std::array kConversions = {kAdd,        kSubtract, kMultiply,   kDivide,
                                       kRightShift, kClip,     kRound,      kRoundEven,
                                       kCast,       kQuantize, kDequantize, kSubtractZero};
  const Function& middle = module.functions[kMiddle];
  // A layer in float is a likelier cause than the calls round it, and they than a conversion.
  const auto blame = [&](const Binding& binding) {
    const auto* call = binding.As<CallNode>();
    if (!HasFloats(binding.type)) return 0;
    if (call == nullptr || std::ranges::count(kConversions, call->op) != 0) return 1;
    const bool is_product = call->op == kDense || call->op == kMatmul || call->op == kBatchMatmul;
    return is_product || ops::FamilyOf(call->op) == ops::OpFamily::kConvolution ? 3 : 2;
  };
  const auto worst = std::ranges::max_element(middle.bindings, {}, blame);
  if (worst != middle.bindings.end() && blame(*worst) > 0) {
    return InvalidError("@", middle.name, " is not integer only: ", Describe(*worst), " gives ",
                        ToString(worst->type));
  }
  for (const Part part : {kInputs, kOutputs}) {
    for (const Binding& binding : module.functions[part].bindings) {
      const auto* call = binding.As<CallNode>();
      if (call == nullptr || std::ranges::count(kConversions, call->op) != 0) continue;
      return InvalidError("@", kNames[part], " does more than convert: it has ", Describe(binding));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Module> PartitionConversions(Module module, PartitionMode mode) {
  if (mode == PartitionMode::kDisabled) return module;
  if (!IsDataflow(module.main())) {
    return UnsupportedError(
        "only a static graph can be partitioned; fix open sizes with --input-shapes");
  }
  const Function main = RemoveUnused(std::move(module.main()));
  Module parts = Partitioner(main).Run();
  if (mode == PartitionMode::kFullyIntegral) HONE_RETURN_IF_ERROR(CheckFullyIntegral(parts));
  return parts;
}

}  // namespace hone::quantize
