// Random numbers. Each is a hash of a seed and of its own place, so threads cannot change it.
#pragma once

#include <optional>

#include "compiler/frontend/formulas/formula_writer.h"

namespace hone::frontend {

// These give float32, or float64 if that is `type`. With a seed, each context draws the same
// series. The first is below 1 even in `type`.
Term DrawUniform(FormulaWriter& writer, const Sizes& shape, DType type,
                 std::optional<double> seed = {});
Term DrawNormal(FormulaWriter& writer, const Sizes& shape, DType type,
                std::optional<double> seed = {});

}  // namespace hone::frontend
