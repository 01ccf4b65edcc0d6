// Writes branches and loops. What is known already is decided or unrolled, and the rest is the
// VM's.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/frontend/formulas/formula_writer.h"
#include "support/status.h"

namespace hone::frontend {

// A place in the function to come back to.
struct Mark {
  explicit Mark(const FormulaWriter& writer)
      : bindings(writer.builder().function().size()), symbols(writer.symbol_count()) {}

  void Rewind(FormulaWriter& writer) const {
    writer.builder().Truncate(bindings);
    writer.known().Truncate(bindings);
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

// The value as a scalar, if it is one boolean, and its truth, if that is known.
ValueOr AsCondition(FormulaWriter& writer, const ValueOr& value);
std::optional<bool> KnownTruth(FormulaWriter& writer, const TypedValue& condition);

using ArmWriter = absl::FunctionRef<absl::StatusOr<Values>()>;

// The arms' values may differ in their sizes, but not in their ranks or types.
absl::StatusOr<Values> WriteIf(FormulaWriter& writer, const ValueOr& condition, ArmWriter then,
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
absl::StatusOr<Values> WriteLoop(FormulaWriter& writer, const ValueOr& trips, const ValueOr& starts,
                                 const Values& state, StepWriter write_step);
absl::StatusOr<Values> WriteLoop(FormulaWriter& writer, const Size& trips, const Values& state,
                                 StepWriter write_step);

// The same, for steps so small that the VM's own work would show. It takes several at a time.
absl::StatusOr<Values> WriteTightLoop(FormulaWriter& writer, const Size& trips, const Values& state,
                                      StepWriter write_step);

// The values, or the first failure among them.
absl::StatusOr<Values> AllOf(const std::vector<ValueOr>& values);

}  // namespace hone::frontend
