// Writes branches and loops. What is known already is decided or unrolled, and the rest is the
// VM's.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/frontend/onnx/node_writer.h"

namespace hone::frontend {

// A place in the function to come back to.
struct Mark {
  explicit Mark(const NodeWriter& node)
      : bindings(node.builder().function().size()), symbols(node.symbol_count()) {}

  void Rewind(NodeWriter& node) const {
    node.builder().Truncate(bindings);
    node.known().Truncate(bindings);
  }

  int bindings;
  int symbols;
};

// What WriteIf and WriteLoop give for values that no one type covers.
inline absl::Status RankVaries() {
  return UnsupportedError("a rank that depends on the run; --input-shapes may fix it");
}
inline absl::Status LengthVaries() {
  return UnsupportedError("a sequence whose length depends on the run, other than by appending");
}

// For a condition on which a rank depends. If only the run knows it, this fails, and the node is
// then converted again in a version of the graph for each answer. See versions.h.
absl::StatusOr<bool> Decide(NodeWriter& node, const ValueOr& condition);

using ArmWriter = absl::FunctionRef<absl::StatusOr<Values>()>;

// The arms' values may differ in their sizes, but not in their ranks or types.
absl::StatusOr<Values> WriteIf(NodeWriter& node, const ValueOr& condition, ArmWriter then,
                               ArmWriter otherwise);

struct LoopStep {
  Values state;
  Values rows = {};                        // Each is stacked with those of the other steps.
  std::optional<TypedValue> goes_on = {};  // True if absent.
};

// It may be called several times for one step. `index` is an int64 scalar.
using StepWriter =
    absl::FunctionRef<absl::StatusOr<LoopStep>(const Term& index, const Values& state)>;

// Takes up to `trips` steps, if `starts`. Gives the last state, and then the stacks of rows.
absl::StatusOr<Values> WriteLoop(NodeWriter& node, const ValueOr& trips, const ValueOr& starts,
                                 const Values& state, StepWriter write_step);
absl::StatusOr<Values> WriteLoop(NodeWriter& node, const Size& trips, const Values& state,
                                 StepWriter write_step);

// The same, for steps so small that the VM's own work would show. It takes several at a time.
absl::StatusOr<Values> WriteTightLoop(NodeWriter& node, const Size& trips, const Values& state,
                                      StepWriter write_step);

// The values, or the first failure among them.
absl::StatusOr<Values> AllOf(const std::vector<ValueOr>& values);

}  // namespace hone::frontend
