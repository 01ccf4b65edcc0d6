// The discrete Fourier transform of any length.
#pragma once

#include "compiler/frontend/formulas/formula_writer.h"

namespace hone::frontend {

struct Transform {
  Size length;
  Size outputs;
  bool is_inverse = false;
};

// `x` is [..., samples, 1 or 2 parts], with at most `length` samples. Gives [..., outputs, 2].
Term Fourier(FormulaWriter& writer, const Term& x, const Transform& transform);

// The inverse for a real signal of this length, from the start of its spectrum. Gives [..., length,
// 1].
Term RealSignal(FormulaWriter& writer, const Term& spectrum, const Size& length);

}  // namespace hone::frontend
