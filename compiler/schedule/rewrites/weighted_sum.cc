#include "compiler/schedule/rewrites/weighted_sum.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>

#include "compiler/schedule/access.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/tensor/panels.h"

namespace hone::schedule {
namespace {

using enum ExprKind;
using enum DType;

Indices Pick(const std::vector<Expr>& all, const Axes& axes) {
  Indices picked;
  for (const int axis : axes) picked.push_back(all[axis]);
  return picked;
}

Indices IndicesOf(const Axes& axes) {
  Indices indices;
  for (const int axis : axes) indices.push_back(Axis(axis));
  return indices;
}

// The expression in a stage whose axes are these, in this order.
Expr InOwnAxes(const Expr& expr, const Axes& axes) {
  Indices own(std::ranges::max(axes) + 1);
  for (int place = 0; const int axis : axes) own[axis] = Axis(place++);
  return Substitute(expr, kAxis, own);
}

// The norm over `over`, times `factor`: 0 if all elements are, and NaN unless all are finite.
// Squares are summed in float64, where none overflows.
Expr Norm(const WeightedSum& sum, WorkloadBuilder& builder, const Axes& axes, const Axes& over,
          const Expr& element, double factor = 1) {
  const Expr wide = Cast(kFloat64, element);
  const Expr squares = sum.Sum(builder, axes, over, wide * wide);
  // Its reciprocal must not be flushed to zero.
  const Expr norm =
      Min(Unary(kSqrt, squares) * Constant(kFloat64, factor), Constant(kFloat64, 0x1p125));
  return sum.Store(
      builder, axes,
      Cast(kFloat32, Select(Less(squares, Highest(kFloat64)), norm,
                            Constant(kFloat64, std::numeric_limits<double>::quiet_NaN()))));
}

// 0 where the norm is NaN, or too small to have a reciprocal.
Expr Normalized(const Expr& value, const Expr& norm) {
  return Select(Less(Constant(kFloat32, 0x1p-126), norm), value * (Constant(kFloat32, 1) / norm),
                Constant(kFloat32, 0));
}

// 1 or -1, in no pattern that a shift of the number would repeat.
Expr ScatteredSign(const Expr& number) {
  constexpr int64_t kPrime = 65537;
  constexpr int64_t kMultiplier = 40503;
  const Expr small = FloorMod(number, kPrime);
  return Select(Less(FloorMod(small * small * kMultiplier, kPrime), kPrime / 2),
                Constant(kFloat32, 1), Constant(kFloat32, -1));
}

}  // namespace

Axes Joined(Axes first, const Axes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Axes WeightedSum::Rows() const {
  Axes rows(rank);
  std::iota(rows.begin(), rows.end(), 0);
  std::erase(rows, column);
  return rows;
}

Axes WeightedSum::Batches() const {
  Axes batches = Rows();
  std::erase_if(batches, [&](int axis) { return !Contains(weight, Axis(axis)); });
  return batches;
}

Axes WeightedSum::Steps() const {
  Axes steps(extents.size() - rank);
  std::iota(steps.begin(), steps.end(), rank);
  return steps;
}

Expr WeightedSum::Store(WorkloadBuilder& builder, const Axes& axes, const Expr& value) const {
  return builder.Compute(Pick(extents, axes),
                         [&](const Indices&) { return InOwnAxes(value, axes); })(IndicesOf(axes));
}

Expr WeightedSum::Sum(WorkloadBuilder& builder, const Axes& axes, const Axes& over,
                      const Expr& term) const {
  return builder.Reduce(kAdd, Pick(extents, axes), Pick(extents, over),
                        [&](const Indices&, const Indices&) {
                          return InOwnAxes(term, Joined(axes, over));
                        })(IndicesOf(axes));
}

std::optional<WeightedSum> MatchWeightedSum(const Workload& workload, int stage) {
  const Stage& direct = workload.stages[stage];
  std::vector<Expr> factors = Factors(direct);
  if (factors.size() != 2 || direct.rank < 2 || !direct.values[0].Is(kAdd) ||
      !direct.values[0][1].Is(kMul) || !NarrowFactors(direct, factors) || !factors[0].Is(kRead) ||
      !factors[1].Is(kRead) || std::ranges::any_of(workload.tensors, &Tensor::is_sparse))
    return std::nullopt;
  const std::vector<bool> constant = ConstantTensors(workload);
  if (constant[factors[0].id()]) std::swap(factors[0], factors[1]);
  const Axes columns = ReuseAxes(direct, factors[0]);
  if (constant[factors[0].id()] || !IsMadeOfConstants(factors[1], constant) ||
      IsInPanels(factors[1]) || std::ranges::any_of(factors[1].operands(), IsData) ||
      columns.size() != 1 || !Contains(factors[1], Axis(columns[0])))
    return std::nullopt;
  const WeightedSum sum{factors[0], factors[1], direct.extents, direct.rank, columns[0]};
  const auto is_fixed = [&](int axis) { return sum.extents[axis].AsInt() > 0; };
  return std::ranges::all_of(Joined(Joined(sum.Batches(), {sum.column}), sum.Steps()), is_fixed)
             ? std::optional(sum)
             : std::nullopt;
}

Expr Balance(WeightedSum& sum, WorkloadBuilder& builder) {
  const Axes steps = sum.Steps();
  const Axes of_steps = Joined(sum.Batches(), steps);
  double length = 1;
  Expr step = 0;
  for (const int axis : steps) {
    length *= static_cast<double>(sum.extents[axis].int_value());
    step = step * sum.extents[axis] + Axis(axis);
  }
  const Expr column_norm =
      Norm(sum, builder, Joined(sum.Batches(), {sum.column}), steps, sum.weight);
  const Expr weight = Normalized(sum.weight, column_norm);
  // What a step's weights lose, its data gains. No share is above 1, so no datum overflows. The
  // weights are left with a root mean square of 2, and the data is given the same.
  const Expr share = Norm(sum, builder, of_steps, {sum.column}, weight,
                          0.5 / std::sqrt(sum.extents[sum.column].int_value()));
  // Where all data is positive, as after a ReLU, products of two data would otherwise pile up.
  const Expr datum = sum.data * sum.Store(builder, of_steps, share * ScatteredSign(step));
  const Expr row_norm = Norm(sum, builder, sum.Rows(), steps, datum, 0.5 / std::sqrt(length));
  sum.weight = Normalized(weight, share) * ScatteredSign(step);
  sum.data = Normalized(datum, row_norm);
  return row_norm * column_norm;
}

}  // namespace hone::schedule
