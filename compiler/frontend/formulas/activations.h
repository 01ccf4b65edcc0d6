// The functions of elements that are not a single core operator.
#pragma once

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

// `x` where it is not negative, and `negative` elsewhere.
Term BelowZero(const Term& x, const Term& negative);
// alpha * (exp(exponent) - 1) below zero.
Term ExponentialUnit(const Term& x, const Term& exponent, double alpha);
// The approximation of GELU.
Term GeluByTanh(const Term& x);
// slope * x + offset, from 0 to 1.
Term UnitRamp(const Term& x, double slope = 1.0 / 6, double offset = 0.5);
// log(1 + exp(x)).
Term SoftRectified(const Term& x);
// 0 up to `bound` on either side of it, and beyond that `bias` nearer to it.
Term Shrunk(const Term& x, double bound, double bias);

// log(1 + x) and exp(x) - 1, with all their digits near 0.
Term LogOfOnePlus(const Term& x);
Term ExpMinusOne(const Term& x);

// Whether the sign bit is set, also that of -0.
Term HasSignBit(const Term& x);
// The angle of the point (x, y).
Term AngleOf(const Term& y, const Term& x);

// Of a type of floats.
double LargestFinite(DType type);

}  // namespace hone::frontend
