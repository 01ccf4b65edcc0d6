// The expansions of a function's DraftNodes, and the values that they need while types are
// inferred.
#pragma once

#include <map>
#include <optional>

#include "absl/status/statusor.h"
#include "compiler/graph/typing/type_inference.h"

namespace hone {

inline bool IsDraft(const Binding& binding, DraftNode::Kind kind) {
  return binding.As<DraftNode>() != nullptr && binding.As<DraftNode>()->kind == kind;
}

class Elaboration {
 public:
  // Borrows both. A binding's type must be complete before anything here looks at it.
  Elaboration(const Function& function, const DraftContext& context)
      : function_(function), context_(context) {}

  // Has the dialect expand the call, and gives its type.
  absl::StatusOr<Type> Expand(ValueId call, std::string_view name, const Attributes& attributes,
                              std::span<const Type> leaves);

  // The function without DraftNodes, and with the tuple of each `concatenate` taken apart.
  absl::StatusOr<Function> Finish() const;

 private:
  using Lookup = absl::FunctionRef<std::optional<Array>(ValueId)>;

  std::vector<ValueId> LeavesOf(ValueId call) const;
  std::optional<Array> Known(ValueId value, int depth);
  std::optional<Array> Evaluate(const Binding& binding, Lookup operand) const;

  const Function& function_;
  const DraftContext& context_;
  std::map<ValueId, Function> expansions_;
  std::map<ValueId, std::optional<Array>> known_;
};

}  // namespace hone
