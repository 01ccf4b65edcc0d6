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

const DataDefinition* Module::FindData(std::string_view name) const {
  const auto data = std::ranges::find(data_types, name, &DataDefinition::name);
  return data == data_types.end() ? nullptr : &*data;
}

ModuleIndex::ModuleIndex(const Module& module) {
  for (int i = 0; const Function& function : module.functions)
    functions_.emplace(function.name, i++);
  for (const DataDefinition& data : module.data_types) {
    for (int tag = 0; const ConstructorDefinition& constructor : data.constructors) {
      constructors_.emplace(constructor.name, Constructor{&data, tag++});
    }
  }
}

int ModuleIndex::PositionOf(std::string_view function) const {
  const auto found = functions_.find(function);
  return found == functions_.end() ? -1 : found->second;
}

const ModuleIndex::Constructor* ModuleIndex::FindConstructor(std::string_view name) const {
  const auto found = constructors_.find(name);
  return found == constructors_.end() ? nullptr : &found->second;
}

bool HasOpenSize(const Function& function) {
  return std::ranges::any_of(function.bindings, [](const Binding& binding) {
    const auto* call = binding.As<CallNode>();
    return binding.type.HasOpenSize() || (call != nullptr && call->IsDynamic());
  });
}

bool IsDataflow(const Function& function) {
  return !HasOpenSize(function) &&
         std::ranges::all_of(function.bindings, [](const Binding& binding) {
           if (binding.As<ParameterNode>() != nullptr) return binding.type.IsTensor();
           if (const auto* call = binding.As<CallNode>()) return !ReadsContext(call->op);
           return binding.node.index() <= Node(ProjectionNode{}).index();
         });
}

ValueId Function::Add(Node node, std::vector<ValueId> operands, Type type) {
  bindings.push_back({std::move(node), std::move(operands), std::move(type)});
  return size() - 1;
}

ValueId Inline(const Function& callee, std::span<const ValueId> arguments, Function& caller) {
  std::vector<ValueId> copies(arguments.begin(), arguments.end());
  for (Binding binding : std::span(callee.bindings).subspan(arguments.size())) {
    for (ValueId& operand : binding.operands) operand = copies[operand];
    copies.push_back(caller.size());
    caller.bindings.push_back(std::move(binding));
  }
  return copies[callee.result];
}

// `type` is a copy, because a binding's own moves as the function grows.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::vector<ValueId> Unpack(ValueId value, Type type, Function& function) {
  if (!type.IsTuple()) return {value};
  std::vector<ValueId> leaves;
  for (int i = 0; const Type& field : type.fields()) {
    const ValueId part = function[value].As<TupleNode>() != nullptr
                             ? function[value].operands[i]
                             : function.Add(ProjectionNode{i}, {value}, field);
    for (const ValueId leaf : Unpack(part, field, function)) leaves.push_back(leaf);
    ++i;
  }
  return leaves;
}

ValueId Pack(std::span<const ValueId>& leaves, const Type& type, Function& function) {
  if (!type.IsTuple()) return std::exchange(leaves, leaves.subspan(1)).front();
  std::vector<ValueId> fields;
  for (const Type& field : type.fields()) fields.push_back(Pack(leaves, field, function));
  return function.Add(TupleNode{}, std::move(fields), type);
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
