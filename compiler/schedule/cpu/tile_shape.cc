#include "compiler/schedule/cpu/tile_shape.h"

#include <algorithm>
#include <utility>

#include "compiler/tensor/integer_math.h"

namespace hone::schedule {
namespace {

constexpr int64_t kMostVectors = 8;

// What a recent core does, be it Intel's, AMD's or Arm's.
constexpr double kMultiplyAddsPerCycle = 2;
constexpr double kLoadsPerCycle = 2;
constexpr double kMultiplyAddLatency = 4;
// Of two tiles that both keep the multipliers busy, the one with fewer loads goes first.
constexpr double kTieBreakPerLoad = 0.05;
// A shape that is this much slower than the best is not worth a trial.
constexpr double kWorstSlowdown = 2.1;

// For one step of a product over the whole space.
double Cycles(TileShape tile, TileShape whole, int64_t stacked, bool is_paired) {
  const double multiplies = is_paired ? 2.0 / 3 : 1;
  double cycles = 0;
  using Piece = std::pair<int64_t, int64_t>;  // Size and count.
  for (const auto& [rows, down] :
       {Piece{tile.rows, whole.rows / tile.rows}, Piece{whole.rows % tile.rows, 1}}) {
    for (const auto& [vectors, across] : {Piece{tile.vectors, whole.vectors / tile.vectors},
                                          Piece{whole.vectors % tile.vectors, 1}}) {
      if (rows == 0 || vectors == 0) continue;
      const double loads = static_cast<double>(rows * stacked + vectors);
      cycles += down * across *
                (std::max({multiplies * rows * stacked * vectors / kMultiplyAddsPerCycle,
                           loads / kLoadsPerCycle, multiplies * kMultiplyAddLatency}) +
                 kTieBreakPerLoad * loads);
    }
  }
  return cycles;
}

}  // namespace

std::vector<TileShape> TileShapes(TileShape whole, int64_t stacked, int registers, bool is_paired) {
  whole = {std::max<int64_t>(whole.rows, 1), std::max<int64_t>(whole.vectors, 1)};
  // Where there are plenty, leave a few: LLVM spills from a tile that takes the very last one.
  if (registers >= 32 && !is_paired) registers -= 2;
  std::vector<TileShape> shapes;
  for (int64_t vectors = 1; vectors <= std::min(whole.vectors, kMostVectors); ++vectors) {
    // One operand's vectors and one element of the other need registers too. A pair has twice
    // as many, and their two sums.
    const int64_t operands = is_paired ? 2 * (vectors + 1) + 2 : vectors + 1;
    const int64_t room = std::max<int64_t>((registers - operands) / (vectors * stacked), 1);
    for (int64_t rows = 1; rows <= std::min(whole.rows, room); ++rows) {
      // Of the heights that need as many tiles, the lowest leaves the fullest last tile.
      if (rows > 1 && CeilDivInt(whole.rows, rows) == CeilDivInt(whole.rows, rows - 1)) continue;
      shapes.push_back({rows, vectors});
    }
  }
  const auto cycles = [&](TileShape shape) { return Cycles(shape, whole, stacked, is_paired); };
  std::ranges::stable_sort(shapes, {}, cycles);
  const double limit = kWorstSlowdown * cycles(shapes[0]);
  std::erase_if(shapes, [&](TileShape shape) { return cycles(shape) > limit; });
  return shapes;
}

}  // namespace hone::schedule
