// What several formats have an operator for, and the graph language does not.
#pragma once

#include <cstdint>
#include <string_view>

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

// "tan", "asin", "acos", "sinh", "cosh", "asinh", "acosh" or "atanh", computed in float64.
Term Transcendental(std::string_view name, const Term& x);

// Of the elements before each one, and itself unless `is_exclusive`.
Term RunningSum(const Term& x, int64_t axis, bool is_product, bool is_exclusive);

// Zeroes what lies below, or else above, the diagonal with this number.
Term Triangle(const Term& x, const Term& diagonal, bool keeps_upper);

// The places in the flattened tensor, in order, of the elements that are not 0.
Term PlacesOfNonZero(const Term& x);
// One row for each place in a flattened tensor of this shape, or with axis 0, one column.
Term CoordinatesOf(const Term& places, const Sizes& shape, int64_t axis = 1);

// The inverse, for coordinates along the last axis, and whether they lie within the shape.
Term PlacesAt(const Term& coordinates, const Sizes& shape);
Term IsWithin(const Term& coordinates, const Sizes& shape);

// Puts updates[i] at data[places[i]], or combines them as scatter_elements does. The caller checks
// the places.
Term ScatterRows(const Term& data, const Term& places, const Term& updates,
                 std::string_view reduction);

// These integers, but the run fails if one is 0.
Term NonZeroDivisor(const Term& divisor);

// The core operators count modulo the width. Here a count outside it shifts every bit out.
Term Shifted(const Term& x, Op direction, const Term& count);

// `x` with `part` in place of as many elements along `axis`, from `first` on.
Term ReplacePart(const Term& x, int64_t axis, const Size& first, const Term& part);

}  // namespace hone::frontend
