#include "compiler/schedule/cpu/tile_shape.h"

#include <algorithm>
#include <utility>

#include "compiler/tensor/integer_math.h"

namespace hone::schedule {
namespace {

constexpr int64_t kMostVectors = 8;

constexpr double kMultiplyAddLatency = 4;
// Of two tiles that both keep the multipliers busy, the one with fewer loads goes first.
constexpr double kTieBreakPerLoad = 0.05;
// A shape that is this much slower than the best is not worth a trial.
constexpr double kWorstSlowdown = 2.1;

// For one step of a product over the whole space.
double Cycles(TileShape tile, TileShape whole, int64_t stacked, const StepNeeds& needs,
              const Pipelines& core) {
  const double multiplies = needs.is_paired ? 2.0 / 3 : 1;
  double cycles = 0;
  using Piece = std::pair<int64_t, int64_t>;  // Size and count.
  for (const auto& [rows, down] :
       {Piece{tile.rows, whole.rows / tile.rows}, Piece{whole.rows % tile.rows, 1}}) {
    for (const auto& [vectors, across] : {Piece{tile.vectors, whole.vectors / tile.vectors},
                                          Piece{whole.vectors % tile.vectors, 1}}) {
      if (rows == 0 || vectors == 0) continue;
      const double loads = static_cast<double>(rows * stacked) * needs.loads_for_row +
                           static_cast<double>(vectors * needs.registers_for_vector);
      cycles += down * across *
                (std::max({multiplies * rows * stacked * vectors / core.multiplies,
                           loads / core.loads, multiplies * kMultiplyAddLatency}) +
                 kTieBreakPerLoad * loads);
    }
  }
  return cycles;
}

}  // namespace

std::vector<TileShape> TileShapes(TileShape whole, int64_t stacked, int registers,
                                  const StepNeeds& needs, const Pipelines& core) {
  whole = {std::max<int64_t>(whole.rows, 1), std::max<int64_t>(whole.vectors, 1)};
  // Where there are plenty, leave a few: LLVM spills from a tile that takes the very last one.
  if (registers >= 32 && !needs.is_paired) registers -= 2;
  std::vector<TileShape> shapes;
  for (int64_t vectors = 1; vectors <= std::min(whole.vectors, kMostVectors); ++vectors) {
    // One operand's vectors and one element of the other need registers too. A pair has twice
    // as many, and their two sums.
    const int64_t own =
        vectors * needs.registers_for_vector + (needs.registers_for_row > 0 ? 0 : 1);
    const int64_t operands = needs.is_paired ? 2 * own + 2 : own;
    const auto room = static_cast<int64_t>(
        static_cast<double>(registers - operands) /
        ((static_cast<double>(vectors) + needs.registers_for_row) * static_cast<double>(stacked)));
    const int64_t step = std::min(needs.rows_in_instruction, whole.rows);
    for (int64_t rows = step; rows <= std::max(std::min(RoundUpInt(whole.rows, step), room), step);
         rows += step) {
      // Of the heights that need as many tiles, the lowest leaves the fullest last tile.
      if (rows > step && CeilDivInt(whole.rows, rows) == CeilDivInt(whole.rows, rows - step))
        continue;
      shapes.push_back({rows, vectors});
    }
  }

  const auto cycles = [&](TileShape shape) { return Cycles(shape, whole, stacked, needs, core); };
  std::ranges::stable_sort(shapes, {}, cycles);
  const double limit = kWorstSlowdown * cycles(shapes[0]);
  std::erase_if(shapes, [&](TileShape shape) { return cycles(shape) > limit; });
  return shapes;
}

}  // namespace hone::schedule
