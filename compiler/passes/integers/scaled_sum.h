// A float32 value seen as a bounded sum of scaled terms, which is what precedes a requantisation.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/passes/call_writer.h"

namespace hone::passes {

// clamp(shift + the sum of scale * value, low, high). Scales and the shift are made of constants.
struct ScaledSum {
  struct Term {
    ValueId value;  // Integers, or floats that are no such sum.
    ValueId scale;
  };

  std::vector<Term> terms;
  ValueId shift = 0;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// What a quantize_linear rounds, zero included, if its scale is one positive constant and its zero
// one constant. Bounds that saturation implies are left out. Looks only through the values that
// `is_passable` allows.
std::optional<ScaledSum> SumBeforeRounding(CallWriter& w, const Binding& quantize,
                                           absl::FunctionRef<bool(ValueId)> is_passable);

}  // namespace hone::passes
