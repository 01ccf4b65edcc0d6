#include "compiler/language/passes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/graph/blocks.h"
#include "support/status.h"

namespace hone::language {

Module ToNormalForm(Module module) {
  for (Function& function : module.functions) {
    std::vector<bool> is_pure;
    for (const Binding& binding : function.bindings) {
      is_pure.push_back(binding.As<ParameterNode>() == nullptr &&
                        binding.As<ArgumentNode>() == nullptr &&
                        binding.As<ApplyNode>() == nullptr && binding.As<BranchNode>() == nullptr &&
                        binding.As<ReferenceNode>() == nullptr);
    }
    const std::vector<ValueId> order = SinkIntoArms(function, is_pure);
    function = SelectBindings(std::move(function), order);
  }
  return module;
}

Module RemoveUnusedFunctions(Module module) {
  const ModuleIndex index(module);
  std::vector<bool> is_used(module.functions.size());
  std::vector<int> waiting = {index.PositionOf("main")};
  if (waiting[0] < 0) return module;
  while (!waiting.empty()) {
    const int function = waiting.back();
    waiting.pop_back();
    if (is_used[function]) continue;
    is_used[function] = true;
    for (const Binding& binding : module.functions[function].bindings) {
      if (const auto* global = binding.As<GlobalNode>())
        waiting.push_back(index.PositionOf(global->name));
    }
  }
  std::erase_if(module.functions, [&](const Function& function) {
    return !is_used[index.PositionOf(function.name)];
  });
  return module;
}

absl::StatusOr<Module> Simplify(Module module) {
  module = RemoveUnusedFunctions(std::move(module));
  if (IsDataflow(module.main())) return module;
  HONE_ASSIGN_OR_RETURN(module, PartiallyEvaluate(module));
  return RemoveUnusedFunctions(EliminateDeadCode(std::move(module)));
}

}  // namespace hone::language
