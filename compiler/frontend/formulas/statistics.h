// What the normalising layers of ONNX and Relay compute from their input.
#pragma once

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

// Statistics of 16-bit floats are taken in float32.
Term Widened(const Term& x);

// It keeps the axes, with a size of 1.
Term InverseRootMeanSquare(const Term& x, const Ints& axes, double epsilon);

struct Standardized {
  Term result;  // In the input's type. The others are widened, and keep the axes.
  Term mean;
  Term inverse_deviation;
};
Standardized Standardize(const Term& x, const Ints& axes, double epsilon);

}  // namespace hone::frontend
