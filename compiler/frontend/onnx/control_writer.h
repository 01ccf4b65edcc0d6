// Writes branches and loops. What is known already is decided or unrolled, and the rest is the
// VM's.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/frontend/onnx/node_writer.h"

namespace hone::frontend {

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

// The values, or the first failure among them.
absl::StatusOr<Values> AllOf(const std::vector<ValueOr>& values);

}  // namespace hone::frontend
