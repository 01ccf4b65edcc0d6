#include <map>
#include <set>
#include <utility>
#include <vector>

#include "compiler/graph/blocks.h"
#include "compiler/language/passes.h"

namespace hone::language {
namespace {

using enum ReferenceNode::Action;

ValueId EnclosingFunction(const BlockTree& tree, ValueId value) {
  ValueId block = tree.BlockOf(value);
  while (!tree.IsFunction(block)) block = tree.BlockOf(block);
  return block;
}

// Reading or writing a cell is an effect, and so is a match that may fail. Never ending is not.
class Effects {
 public:
  explicit Effects(const Module& module) : module_(module), index_(module) {
    for (const Function& function : module.functions) trees.emplace_back(function);
    for (size_t before = 1; before != impure_.size();) {
      before = impure_.size();
      for (int function = 0; function < std::ssize(trees); ++function) {
        for (ValueId value = 0; value < module.functions[function].size(); ++value) {
          if (Has(function, value))
            impure_.emplace(function, EnclosingFunction(trees[function], value));
        }
      }
    }
  }

  bool Has(int number, ValueId value) const {
    const Function& function = module_.functions[number];
    const Binding& binding = function[value];
    if (const auto* reference = binding.As<ReferenceNode>()) return reference->action != kNew;
    if (const auto* branch = binding.As<BranchNode>())
      return branch->kind == BranchNode::Kind::kPartialMatch;
    if (binding.As<ApplyNode>() == nullptr) return false;
    const Binding& callee = function[binding.operands[0]];
    if (const auto* global = callee.As<GlobalNode>())
      return impure_.contains({index_.PositionOf(global->name), kWholeBody});
    if (callee.As<CloseNode>() != nullptr) return impure_.contains({number, callee.operands[0]});
    return callee.As<OpenNode>() == nullptr || impure_.contains({number, binding.operands[0]});
  }

  std::vector<BlockTree> trees;

 private:
  const Module& module_;
  ModuleIndex index_;
  std::set<std::pair<int, ValueId>> impure_;  // Functions, with their blocks.
};

std::vector<ValueId> LiveBindings(const Function& function, int number, const Effects& effects) {
  const BlockTree& tree = effects.trees[number];
  // An effect comes alive with its function, and a write to a cell of this function's with that
  // too.
  std::map<ValueId, std::vector<ValueId>> followers;
  for (ValueId value = 0; value < function.size(); ++value) {
    if (effects.Has(number, value)) followers[EnclosingFunction(tree, value)].push_back(value);
  }
  const auto is = [&](ValueId value, ReferenceNode::Action action) {
    return function[value].node == Node(ReferenceNode{action});
  };
  std::vector<bool> is_live(function.size());
  std::vector<ValueId> waiting = followers[kWholeBody];
  waiting.push_back(function.result);
  for (ValueId value = 0; value < tree.ArgumentCount(kWholeBody); ++value) is_live[value] = true;
  std::set<ValueId> needed = {function.result};
  while (!waiting.empty()) {
    const ValueId value = waiting.back();
    waiting.pop_back();
    const std::vector<ValueId>& operands = function[value].operands;
    if (is_live[value]) continue;
    if (is(value, kWrite) && is(operands[0], kNew) && !is_live[operands[0]] &&
        !needed.contains(value)) {
      followers[operands[0]].push_back(value);
      continue;
    }
    is_live[value] = true;
    for (const ValueId operand : operands) {
      if (is(operand, kWrite)) needed.insert(operand);  // For its value, ().
      waiting.push_back(operand);
    }
    if (!tree.IsFunction(tree.BlockOf(value))) waiting.push_back(tree.OwnerOf(tree.BlockOf(value)));
    for (ValueId next = value + 1;
         function[value].As<OpenNode>() != nullptr && function[next].As<ArgumentNode>() != nullptr;
         ++next) {
      is_live[next] = true;
    }
    if (const auto entry = followers.find(value); entry != followers.end()) {
      waiting.insert(waiting.end(), entry->second.begin(), entry->second.end());
    }
  }
  std::vector<ValueId> live;
  for (ValueId value = 0; value < function.size(); ++value) {
    if (is_live[value]) live.push_back(value);
  }
  return live;
}

}  // namespace

Module EliminateDeadCode(Module module) {
  std::vector<std::vector<ValueId>> live;
  const Effects effects(module);
  for (int i = 0; const Function& function : module.functions)
    live.push_back(LiveBindings(function, i++, effects));
  for (int i = 0; Function& function : module.functions)
    function = SelectBindings(std::move(function), live[i++]);
  return module;
}

}  // namespace hone::language
