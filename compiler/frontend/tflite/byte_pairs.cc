#include "compiler/frontend/tflite/byte_pairs.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace hone::frontend::tflite {
namespace {

struct Case {
  int64_t a;
  int64_t b;
  int64_t result;
};

// Each case bounds the offset from both sides, or from one if its result is clamped.
std::optional<int64_t> FindOffset(const std::vector<Case>& cases, const LinearBytes& line,
                                  Span results) {
  Span offsets = {INT32_MIN, INT32_MAX};
  const int64_t step = int64_t{1} << line.shift;
  for (const auto& [a, b, result] : cases) {
    const int64_t sum = a * line.first + b * line.second;
    offsets.low = std::max(offsets.low, (result > results.low ? result * step : INT32_MIN) - sum);
    offsets.high =
        std::min(offsets.high, (result < results.high ? (result + 1) * step - 1 : INT32_MAX) - sum);
    if (offsets.low > offsets.high) return std::nullopt;
  }
  return (offsets.low + offsets.high) / 2;
}

}  // namespace

std::optional<LinearBytes> FitLinear(Span a, Span b, double first_slope, double second_slope,
                                     Span results,
                                     absl::FunctionRef<int64_t(int64_t, int64_t)> exact) {
  std::vector<Case> cases;
  int64_t largest = 256;
  for (int64_t x = a.low; x <= a.high; ++x) {
    for (int64_t y = b.low; y <= b.high; ++y) {
      const int64_t result = exact(x, y);
      largest = std::max(largest, std::abs(result) + 2);
      cases.push_back({x, y, std::clamp(result, results.low, results.high)});
    }
  }
  const double products = (std::abs(first_slope) + std::abs(second_slope)) * 256;
  const int shift = 30 - std::ilogb(std::max(products + 2, static_cast<double>(largest)));
  if (shift < 1) return std::nullopt;
  for (const int first : {0, 1, -1, 2, -2}) {
    for (const int second : {0, 1, -1, 2, -2}) {
      LinearBytes line = {std::llround(std::ldexp(first_slope, shift)) + first,
                          std::llround(std::ldexp(second_slope, shift)) + second, 0, shift};
      if (const std::optional<int64_t> offset = FindOffset(cases, line, results)) {
        line.offset = *offset;
        return line;
      }
    }
  }
  return std::nullopt;
}

}  // namespace hone::frontend::tflite
