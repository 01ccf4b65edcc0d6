#include "compiler/frontend/signature.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/graph/typing/type_inference.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

std::vector<std::string> DistinctNames(std::vector<std::string> names) {
  std::set<std::string> taken(names.begin(), names.end());
  std::map<std::string, int> uses;
  for (std::string& name : names) {
    int& use = uses[name];
    if (++use == 1) continue;
    while (!taken.insert(absl::StrCat(name, "#", use)).second) ++use;
    absl::StrAppend(&name, "#", use);
  }
  return names;
}

}  // namespace

ValueOr WriteInput(NetworkWriter& writer, const DeclaredInput& input, DType element_type,
                   const Shape& shape) {
  const Type type = Type::Tensor(element_type, shape);
  std::vector<std::string> size_names;
  for (int axis = 0; type.HasOpenSize() && axis < type.rank(); ++axis)
    size_names.push_back(shape[axis] == kOpenSize ? (*input.dimensions)[axis].symbol : "");
  return writer.Parameter(input.name, type, size_names);
}

absl::StatusOr<Module> FinishModule(NetworkWriter& writer, const std::vector<TypedValue>& outputs,
                                    std::vector<std::string> names) {
  HONE_ASSIGN_OR_RETURN(
      const TypedValue result,
      outputs.size() == 1 ? outputs.front() : writer.Tuple({outputs.begin(), outputs.end()}));
  HONE_ASSIGN_OR_RETURN(
      Function function,
      std::move(writer.builder()).Finish(result.id, DistinctNames(std::move(names))));
  const bool has_blocks = std::ranges::any_of(
      function.bindings, [](const Binding& binding) { return binding.As<OpenNode>() != nullptr; });
  if (has_blocks) return InferTypes({.functions = {std::move(function)}}, ops::CheckCall);
  return Module{.functions = {RemoveUnused(std::move(function))}};
}

}  // namespace hone::frontend
