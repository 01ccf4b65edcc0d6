// The matrices of Winograd's minimal filtering along one axis.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/tensor/expr.h"

namespace hone::schedule {

// Points come in pairs p and -p, so rows share sums: over inputs of equal parity, and over the two
// points of a pair. Columns with the same group are summed first.
struct GroupedMatrix {
  std::vector<std::vector<double>> rows;
  std::vector<int> groups;  // By column.

  // How many times larger than its largest input an output can be.
  double Growth() const;
};

struct WinogradTransforms {
  GroupedMatrix data;     // Points by inputs.
  GroupedMatrix weights;  // Points by taps.
  GroupedMatrix result;   // Outputs by points.
  int64_t scale = 1;      // The outputs come out this many times too large.

  int points() const { return static_cast<int>(data.rows.size()); }
};

// For `size` outputs of a window. Larger tiles would lose too much accuracy along two axes.
bool HasTransforms(int size, int64_t window, int64_t stride);
// Also for the larger tiles of a single axis, up to 8 points.
WinogradTransforms MakeTransforms(int size, int window, int stride);
// The same with whole numbers alone, at the price of a scale.
WinogradTransforms MakeIntegerTransforms(int size, int window, int stride);

// value(index), as a chain of selects, which unrolling resolves.
Expr Cases(const Expr& index, int count, absl::FunctionRef<Expr(int)> value);

// Row number `row` of the matrix times the vector of element(j), by cases.
Expr Transform(const GroupedMatrix& grouped, const Expr& row, absl::FunctionRef<Expr(int)> element);

}  // namespace hone::schedule
