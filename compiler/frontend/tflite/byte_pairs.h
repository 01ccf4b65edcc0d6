// A function of two bytes has so few cases that a cheaper formula for it can be checked on all.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"

namespace hone::frontend::tflite {

struct Span {
  int64_t low;
  int64_t high;  // Included.
};

// (a * first + b * second + offset) >> shift, which never overflows 32 bits.
struct LinearBytes {
  int64_t first;
  int64_t second;
  int64_t offset;
  int shift;
};

// A formula that equals `exact` for all a and b, once both are clamped to `results`. The slopes
// are those that `exact` rounds. There is none if it rounds halves both up and down.
std::optional<LinearBytes> FitLinear(Span a, Span b, double first_slope, double second_slope,
                                     Span results,
                                     absl::FunctionRef<int64_t(int64_t, int64_t)> exact);

}  // namespace hone::frontend::tflite
