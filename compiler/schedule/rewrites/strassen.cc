#include "compiler/schedule/rewrites/strassen.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "compiler/schedule/access.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/schedule/rewrites/winograd_matrices.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/panels.h"
#include "compiler/tensor/simplify.h"
#include "compiler/tensor/size.h"

namespace hone::schedule {
namespace {

using enum ExprKind;
using enum DType;

constexpr int kMostLevels = 2;
constexpr int kProducts = 7;
constexpr int kQuadrants = 4;  // In reading order.
// Of each smaller product. Below these, the sums or the larger weights cost more than is saved.
constexpr int64_t kFewestRows = 16;
constexpr int64_t kFewestStepsAndColumns = 96;

// The data's quadrants are by row and step, and the weights' by step and column.
GroupedMatrix DataSums() {
  return {{{1, 0, 0, 1},
           {0, 0, 1, 1},
           {1, 0, 0, 0},
           {0, 0, 0, 1},
           {1, 1, 0, 0},
           {-1, 0, 1, 0},
           {0, 1, 0, -1}},
          {0, 1, 2, 3}};
}

GroupedMatrix WeightSums() {
  return {{{1, 0, 0, 1},
           {1, 0, 0, 0},
           {0, 1, 0, -1},
           {-1, 0, 1, 0},
           {0, 0, 0, 1},
           {1, 1, 0, 0},
           {0, 0, 1, 1}},
          {0, 1, 2, 3}};
}

GroupedMatrix ResultSums() {
  return {{{1, 0, 0, 1, -1, 0, 1},
           {0, 0, 1, 0, 1, 0, 0},
           {0, 1, 0, 1, 0, 0, 0},
           {1, -1, 1, 0, 0, 1, 0}},
          {0, 1, 2, 3, 4, 5, 6}};
}

// result[rows..., column] = sum of data[rows..., step] * weight[step, column].
struct Product {
  Expr data;
  Expr weight;
  int row = -1;  // The longest of them, which is halved.
  int output = -1;
  int output_column = -1;  // The outermost axis of the output's stage that moves the column.
};

// Sets where the product's columns end up, if nothing but a formula lies between.
bool FindOutput(const Workload& workload, int stage, Product& product) {
  const Stage& direct = workload.stages[stage];
  const std::vector<int> consumers = workload.Consumers(stage);
  const auto is_output = [&](const Stage& s) {
    return workload.tensors[s.results[0]].role == TensorRole::kOutput;
  };
  if (is_output(direct)) {
    product.output = direct.results[0];
    product.output_column = direct.rank - 1;
    return consumers.empty();
  }
  if (consumers.size() != 1) return false;
  const Stage& last = workload.stages[consumers[0]];
  if (!is_output(last) || last.IsReduction() || MatchPadding(last) ||
      !workload.Consumers(consumers[0]).empty() || !MatchOneToOne(last, direct.results[0]))
    return false;
  const std::vector<Expr> reads = ReadsOf(last);
  const Expr& read = *std::ranges::find(reads, direct.results[0], &Expr::id);
  const LinearForm column = LinearForm::Of(read.operands().back());
  const auto [axis, step] =
      std::ranges::max(column.terms, {}, [](const auto& term) { return term.coefficient; });
  product.output = last.results[0];
  product.output_column = axis.id();
  return column.constant == 0 && last.extents[axis.id()] * step == direct.extents[direct.rank - 1];
}

// Where sizes are open, the algorithm must pay at the smallest too.
int64_t AtSmallestSizes(const Workload& workload, const Expr& extent) {
  return EvaluateExtent(extent, std::vector<int64_t>(workload.symbol_count, 1));
}

std::optional<Product> MatchProduct(const Workload& workload, int stage) {
  const Stage& direct = workload.stages[stage];
  std::vector<Expr> factors = Factors(direct);
  if (factors.size() != 2 || direct.rank < 2 || direct.axis_count() != direct.rank + 1 ||
      !direct.values[0].Is(kAdd) || !direct.values[0][1].Is(kMul) ||
      !(direct.extents[direct.rank - 1].AsInt() > 0 && direct.extents.back().AsInt() > 0) ||
      !NarrowFactors(direct, factors) || !factors[0].Is(kRead) || !factors[1].Is(kRead))
    return std::nullopt;
  const auto is_constant = [&](const Expr& read) {
    return workload.tensors[read.id()].role == TensorRole::kConstant;
  };
  if (is_constant(factors[0])) std::swap(factors[0], factors[1]);
  Product found{factors[0], factors[1], 0};
  const int column = direct.rank - 1;
  if (is_constant(found.data) || !is_constant(found.weight) || IsInPanels(found.weight) ||
      workload.tensors[found.weight.id()].is_sparse ||
      std::ranges::any_of(found.weight.operands(), IsData) || Contains(found.data, Axis(column)))
    return std::nullopt;
  for (int axis = 0; axis < column; ++axis) {
    if (Contains(found.weight, Axis(axis))) return std::nullopt;
    if (AtSmallestSizes(workload, direct.extents[axis]) >=
        AtSmallestSizes(workload, direct.extents[found.row]))
      found.row = axis;
  }
  return FindOutput(workload, stage, found) ? std::optional(found) : std::nullopt;
}

Indices With(Indices indices, size_t place, const Expr& index) {
  indices[place] = index;
  return indices;
}

Indices Joined(Indices first, const Indices& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A chain of selects, which unrolling resolves.
Expr Cases(const Expr& index, int count, absl::FunctionRef<Expr(int)> value) {
  Expr chain = value(count - 1);
  for (int i = count - 2; i >= 0; --i) chain = Select(Equal(index, i), value(i), chain);
  return chain;
}

// The norm of each line of `length` elements: 0 if all are, and NaN unless all are finite. Squares
// are summed in float64, where none overflows.
TensorRef Norms(WorkloadBuilder& builder, const Indices& shape, const Expr& length,
                absl::FunctionRef<Expr(const Indices& line, const Expr& place)> element) {
  const TensorRef squares =
      builder.Reduce(kAdd, shape, {length}, [&](const Indices& i, const Indices& r) {
        const Expr wide = Cast(kFloat64, element(i, r[0]));
        return wide * wide;
      });
  return builder.Compute(shape, [&](const Indices& i) {
    // Its reciprocal must not be flushed to zero.
    const Expr norm = Min(Unary(kSqrt, squares(i)), Constant(kFloat64, 0x1p125));
    return Cast(kFloat32, Select(Less(squares(i), Highest(kFloat64)), norm,
                                 Constant(kFloat64, std::numeric_limits<double>::quiet_NaN())));
  });
}

// 0 where the norm is NaN, or too small to have a reciprocal.
Expr Normalized(const Expr& value, const Expr& norm) {
  return Select(Less(Constant(kFloat32, 0x1p-126), norm), value * (Constant(kFloat32, 1) / norm),
                Constant(kFloat32, 0));
}

// The operands as they are summed, and the result from their product.
struct Terms {
  std::function<Expr(const Expr& step, const Expr& column)> weight;
  std::function<Expr(const Indices& row, const Expr& step)> datum;
  std::function<Expr(const Expr& product, const Indices& row, const Expr& column)> result;
};

Terms Normalize(const Terms& plain, const Indices& rows, const Expr& columns, const Expr& steps,
                WorkloadBuilder& builder) {
  const TensorRef column_norms =
      Norms(builder, {columns}, steps,
            [&](const Indices& i, const Expr& step) { return plain.weight(step, i[0]); });
  const auto level_weight = [=](const Expr& step, const Expr& column) {
    return Normalized(plain.weight(step, column), column_norms({column}));
  };
  // What a step's weights lose, its data gains. No share is above 1, so no datum overflows.
  const TensorRef shares =
      Norms(builder, {steps}, columns, [&](const Indices& i, const Expr& column) {
        return level_weight(i[0], column) *
               Constant(kFloat32, 0.5 / std::sqrt(columns.int_value()));
      });
  const auto datum = [=](const Indices& row, const Expr& step) {
    return plain.datum(row, step) * shares({step});
  };
  const TensorRef row_norms = Norms(builder, rows, steps, datum);
  return {[=](const Expr& step, const Expr& column) {
            return Normalized(level_weight(step, column), shares({step}));
          },
          [=](const Indices& row, const Expr& step) {
            return Normalized(datum(row, step), row_norms(row));
          },
          [=](const Expr& product, const Indices& row, const Expr& column) {
            return product * (row_norms(row) * column_norms({column}));
          }};
}

// Sums of a few bytes fit 16 bits, and those of the products may wrap round, so all is exact.
Terms WidenBytes(const Terms& plain) {
  return {
      [=](const Expr& step, const Expr& column) {
        return Cast(kInt16, plain.weight(step, column));
      },
      [=](const Indices& row, const Expr& step) { return Cast(kInt16, plain.datum(row, step)); },
      [](const Expr& product, const Indices& /*row*/, const Expr& /*column*/) { return product; }};
}

// sums[product of each level..., i...], of element(block down, block across, i).
TensorRef SumQuadrants(
    WorkloadBuilder& builder, const GroupedMatrix& sums, int levels, const Indices& shape,
    absl::FunctionRef<Expr(const Expr& down, const Expr& across, const Indices& i)> element) {
  if (levels == 1) {
    return builder.Compute(Joined({kProducts}, shape), [&](const Indices& i) {
      return Transform(sums, i[0],
                       [&](int q) { return element(q / 2, q % 2, {i.begin() + 1, i.end()}); });
    });
  }
  const TensorRef half = builder.Compute(Joined({kProducts, 2, 2}, shape), [&](const Indices& i) {
    return Transform(sums, i[0], [&](int q) {
      return element(i[1] + q / 2 * 2, i[2] + q % 2 * 2, {i.begin() + 3, i.end()});
    });
  });
  return builder.Compute(Joined({kProducts, kProducts}, shape), [&](const Indices& i) {
    return Transform(sums, i[1], [&](int q) {
      return half(Joined({i[0], q / 2, q % 2}, {i.begin() + 2, i.end()}));
    });
  });
}

// Views an axis of an output as [parts, rest], so that one tile can hold a piece of every part.
void CutOutputAxis(Workload& workload, int output, int axis, int64_t parts) {
  Stage& stage = workload.stages[workload.Producer(output)];
  Tensor& tensor = workload.tensors[output];
  const int64_t rest = stage.extents[axis].int_value() / parts;
  Indices axes;
  for (int old = 0; old < stage.rank; ++old) axes.push_back(Axis(old < axis ? old : old + 1));
  axes[axis] = Axis(axis) * rest + Axis(axis + 1);
  stage.values[0] = Substitute(stage.values[0], kAxis, axes);
  stage.extents[axis] = rest;
  stage.extents.insert(stage.extents.begin() + axis, parts);
  ++stage.rank;
  tensor.shape = stage.extents;
  tensor.strides.insert(tensor.strides.begin() + axis, tensor.strides[axis] * rest);
  SimplifyStage(stage);
}

}  // namespace

std::vector<int> StrassenLevels(const Workload& workload, int stage) {
  const std::optional<Product> product = MatchProduct(workload, stage);
  if (!product) return {};
  const Stage& direct = workload.stages[stage];
  const Stage& last = workload.stages[workload.Producer(product->output)];
  const int64_t columns = direct.extents[direct.rank - 1].int_value();
  const int64_t steps = direct.extents[direct.rank].int_value();
  std::vector<int> allowed;
  for (int levels = 1; levels <= kMostLevels; ++levels) {
    const int64_t parts = int64_t{1} << levels;
    if (AtSmallestSizes(workload, direct.extents[product->row]) >= parts * kFewestRows &&
        std::min(steps, columns) >= parts * kFewestStepsAndColumns &&
        std::gcd(steps, last.extents[product->output_column].int_value()) % parts == 0)
      allowed.push_back(levels);
  }
  return allowed;
}

// The blocks of steps and of columns are contiguous. Rows take turns, so they may be any number.
void ApplyStrassen(Workload& workload, int stage, int levels) {
  const Stage direct = workload.stages[stage];
  const Product product = *MatchProduct(workload, stage);
  const int parts = 1 << levels;
  const int row = product.row;
  const int column = direct.rank - 1;
  const Indices rows(direct.extents.begin(), direct.extents.begin() + column);
  const Indices fewer_rows = With(rows, row, CeilDiv(Size::Of(rows[row]), parts));
  const Expr columns = direct.extents[column];
  const Expr steps = direct.extents[direct.rank];
  const Expr fewer_columns = FloorDiv(columns, parts);
  const Expr fewer_steps = FloorDiv(steps, parts);
  const size_t old_stages = workload.stages.size();
  WorkloadBuilder builder(std::move(workload));

  const Terms plain = {.weight =
                           [&](const Expr& step, const Expr& at) {
                             return Substitute(product.weight, kAxis, Joined(rows, {at, step}));
                           },
                       .datum =
                           [&](const Indices& at, const Expr& step) {
                             return Substitute(product.data, kAxis, Joined(at, {0, step}));
                           },
                       .result = {}};
  const DType sum_type = direct.initial[0].type();
  const Terms operands =
      IsFloat(sum_type) ? Normalize(plain, rows, columns, steps, builder) : WidenBytes(plain);
  const TensorRef weights = SumQuadrants(
      builder, WeightSums(), levels, {fewer_columns, fewer_steps},
      [&](const Expr& down, const Expr& across, const Indices& i) {
        return operands.weight(down * fewer_steps + i[1], across * fewer_columns + i[0]);
      });
  const TensorRef data = SumQuadrants(
      builder, DataSums(), levels, Joined(fewer_rows, {fewer_steps}),
      [&](const Expr& down, const Expr& across, const Indices& i) {
        // The last row stands in for those past it.
        const Expr place = i[row] * parts + down;
        const bool is_even = Simplifier().CanProve(Equal(FloorMod(rows[row], parts), 0));
        return operands.datum(
            With({i.begin(), i.end() - 1}, row, is_even ? place : Min(place, rows[row] - 1)),
            across * fewer_steps + i.back());
      });

  const Indices block = Joined(fewer_rows, {fewer_columns});
  const TensorRef products = builder.Reduce(
      kAdd, Joined(Indices(levels, kProducts), block), {fewer_steps},
      [&](const Indices& i, const Indices& r) {
        return Cast(sum_type, data(With(i, i.size() - 1, r[0]))) *
               Cast(sum_type, weights(Joined({i.begin(), i.begin() + levels}, {i.back(), r[0]})));
      });
  const TensorRef half =
      levels == 1
          ? products
          : builder.Compute(Joined({kQuadrants, kProducts}, block), [&](const Indices& i) {
              return Transform(ResultSums(), i[0], [&](int p) { return products(With(i, 0, p)); });
            });
  Indices at;
  for (int axis = 0; axis < column; ++axis) at.push_back(Axis(axis));
  const Indices in_block =
      Joined(With(at, row, FloorDiv(Axis(row), parts)), {FloorMod(Axis(column), fewer_columns)});
  const Expr sum = Cases(FloorMod(Axis(row), parts), parts, [&](int down) {
    return Cases(FloorDiv(Axis(column), fewer_columns), parts, [&](int across) {
      const Indices outer = levels == 1 ? Indices() : Indices{down / 2 * 2 + across / 2};
      return Transform(ResultSums(), down % 2 * 2 + across % 2,
                       [&](int p) { return half(Joined(Joined(outer, {p}), in_block)); });
    });
  });
  workload = std::move(builder).Finish();

  ReplaceReduction(workload, stage, old_stages, operands.result(sum, at, Axis(column)));
  if (product.output != direct.results[0]) {
    const int sums = workload.Producer(direct.results[0]);
    InlineStage(workload, sums);
    workload.stages.erase(workload.stages.begin() + sums);
  }
  CutOutputAxis(workload, product.output, product.output_column, parts);
}

}  // namespace hone::schedule
