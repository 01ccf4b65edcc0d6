#include "compiler/schedule/gpu/product.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/access.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/tensor/panels.h"

namespace hone::schedule {

std::vector<Expr> MatrixView::Point(const Expr& in_batch, const Expr& row, const Expr& column,
                                    const Expr& step) const {
  std::vector<Expr> point = origin;
  const auto place = [&](const Index& index, const Expr& value) {
    for (size_t i = 0; const Expr& coordinate : Unflatten(value, index.extents)) {
      Expr& axis = point[index.axes[i++]];
      axis = axis + coordinate;
    }
  };
  place(batch, in_batch);
  place(rows.index, row);
  place(columns.index, column);
  if (step.defined()) {
    point.resize(point.size() + depth.axes.size(), 0);
    place(depth, step);
  }
  return point;
}

Expr MatrixView::Add(const Expr& sum, const Expr& row, const Expr& column) const {
  if (!term.Is(ExprKind::kDot)) return Fma(row, column, sum);
  return term[0] == rows.factor ? term.WithOperands({row, column, sum})
                                : term.WithOperands({column, row, sum});
}

std::array<DType, 2> MatrixView::Bytes() const {
  const auto [first, second] = RowOf(term).elements;
  return term[0] == rows.factor ? std::array{first, second} : std::array{second, first};
}

std::optional<MatrixView> ViewAsMatrices(const Workload& workload, const Job& job, const Box& box) {
  Stage stage = job.stage;
  if (job.inner) {
    stage.extents.back() = stage.extents.back() * job.inner->words;
    stage.initial = {Constant(DType::kInt32, 0)};
    stage.values = {Accumulator(0, DType::kInt32) + job.inner->dot};
  }
  if (!IsContraction(stage) || !stage.values[0].Is(ExprKind::kAdd) ||
      stage.initial[0] !=
          Constant(stage.values[0][1].Is(ExprKind::kDot) ? DType::kInt32 : DType::kFloat32, 0) ||
      std::ranges::count(stage.extents, Expr(0)) != 0) {
    return std::nullopt;
  }
  const std::vector<Expr> factors = Factors(stage);
  MatrixView view{.term = stage.values[0][1],
                  .origin = box.origin,
                  .rows = {factors[0]},
                  .columns = {factors[1]}};
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    const bool in_rows = Contains(factors[0], Axis(axis));
    const bool in_columns = Contains(factors[1], Axis(axis));
    MatrixView::Index* index = in_rows ? &view.rows.index : &view.columns.index;
    if (in_rows == in_columns) index = &view.batch;
    if (axis >= stage.rank) index = &view.depth;
    index->axes.push_back(axis);
    index->extents.push_back(axis < stage.rank ? box.extents[axis] : stage.extents[axis]);
  }
  if (view.rows.index.axes.empty() || view.columns.index.axes.empty()) return std::nullopt;
  if (view.rows.index.axes.back() > view.columns.index.axes.back()) {
    std::swap(view.rows, view.columns);
  }
  for (MatrixView::Operand* operand : {&view.rows, &view.columns}) {
    const auto is_in_panels = [](const Expr& e) { return e.Is(ExprKind::kRead) && IsInPanels(e); };
    operand->is_depth_contiguous =
        !Contains(operand->factor, is_in_panels) &&
        !IsContiguousAlong(workload, operand->factor, operand->index.axes.back());
  }
  return view;
}

TileLayout::TileLayout(const BlockTile& tile, int64_t threads)
    : uses_tensor_cores(tile.multiplier != loop::Multiplier::kThreads),
      type(tile.multiplier == loop::Multiplier::kFloat16 ? DType::kFloat16 : DType::kFloat32),
      workers(uses_tensor_cores ? threads / kWarpThreads : threads) {
  // A thread reads a vector of rows at one step; a tensor core, consecutive steps of a row.
  const auto slice = [&](int64_t size) -> Slice {
    const int64_t padding = tile.padding * 4 / ByteWidth(type);
    if (!uses_tensor_cores) return {size, 1, size + padding, tile.depth * (size + padding)};
    return {size, tile.depth + padding, 1, size * (tile.depth + padding)};
  };
  rows = slice(workers / tile.across * tile.rows * (uses_tensor_cores ? 16 : 1));
  columns = slice(tile.across * tile.columns * (uses_tensor_cores ? 8 : 1));
}

int64_t TileLayout::SharedBytes(const BlockTile& tile) const {
  return tile.buffers * (rows.elements + columns.elements) * ByteWidth(type);
}

}  // namespace hone::schedule
