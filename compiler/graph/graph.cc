#include "compiler/graph/graph.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace hone {

std::span<const Binding> Function::parameters() const {
  return {bindings.begin(), std::ranges::find_if(bindings, [](const Binding& binding) {
            return binding.As<ParameterNode>() == nullptr;
          })};
}

const Function* Module::Find(std::string_view name) const {
  const auto function = std::ranges::find(functions, name, &Function::name);
  return function == functions.end() ? nullptr : &*function;
}

Function& Module::main() { return functions[Find("main") - functions.data()]; }

std::vector<std::string> OutputNames(const Function& function) {
  if (!function.output_names.empty()) return function.output_names;
  std::vector<std::string> names(function.result_type().LeafCount(), "output");
  if (names.size() > 1) {
    for (size_t i = 0; i < names.size(); ++i) absl::StrAppend(&names[i], i);
  }
  return names;
}

std::vector<int> CountUses(const Function& function) {
  std::vector<int> uses(function.size());
  for (const Binding& binding : function.bindings) {
    for (const ValueId operand : binding.operands) ++uses[operand];
  }
  ++uses[function.result];
  return uses;
}

Function SelectBindings(Function function, std::span<const ValueId> order) {
  std::vector<ValueId> renumbered(function.size());
  std::vector<Binding> bindings;
  bindings.reserve(order.size());
  for (const ValueId value : order) {
    renumbered[value] = static_cast<ValueId>(bindings.size());
    bindings.push_back(std::move(function.bindings[value]));
    for (ValueId& operand : bindings.back().operands) operand = renumbered[operand];
  }
  function.bindings = std::move(bindings);
  function.result = renumbered[function.result];
  return function;
}

Function RemoveUnused(Function function) {
  std::vector<bool> needed(function.size());
  needed[function.result] = true;
  std::vector<ValueId> kept;
  for (ValueId value = function.size() - 1; value >= 0; --value) {
    if (!needed[value] && function[value].As<ParameterNode>() == nullptr) continue;
    kept.push_back(value);
    for (const ValueId operand : function[value].operands) needed[operand] = true;
  }
  std::ranges::reverse(kept);
  return SelectBindings(std::move(function), kept);
}

}  // namespace hone
