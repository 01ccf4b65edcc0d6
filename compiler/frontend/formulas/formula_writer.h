// A writer for the formulas that depend on what is known already, such as loops.
#pragma once

#include <utility>
#include <vector>

#include "compiler/frontend/formulas/axes.h"  // IWYU pragma: export
#include "compiler/frontend/formulas/known_values.h"
#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

using Values = std::vector<TypedValue>;

class FormulaWriter : public NetworkWriter {
 public:
  FormulaWriter(const NetworkWriter& writer, KnownValues& known)
      : NetworkWriter(writer), known_(&known) {}

  KnownValues& known() const { return *known_; }
  Term Of(ValueOr value) { return {*this, std::move(value)}; }

  // The elements of a few integers. Those that only the run knows become symbols.
  absl::StatusOr<Sizes> SizesOfTensor(const TypedValue& tensor);

 private:
  KnownValues* known_;
};

}  // namespace hone::frontend
