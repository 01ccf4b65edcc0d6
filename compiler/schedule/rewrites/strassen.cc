#include "compiler/schedule/rewrites/strassen.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>

#include "compiler/schedule/access.h"
#include "compiler/schedule/rewrites/pairs.h"
#include "compiler/schedule/rewrites/weighted_sum.h"
#include "compiler/schedule/rewrites/winograd_matrices.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/linear_form.h"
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
  WeightedSum sum;
  int row = -1;  // The longest of the rows' axes, which is halved.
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
  const std::optional<WeightedSum> sum = MatchWeightedSum(workload, stage);
  if (!sum || sum->column != sum->rank - 1 || sum->Steps().size() != 1 || !sum->Batches().empty())
    return std::nullopt;
  Product found{*sum, 0};
  for (const int axis : sum->Rows()) {
    if (AtSmallestSizes(workload, sum->extents[axis]) >=
        AtSmallestSizes(workload, sum->extents[found.row]))
      found.row = axis;
  }
  return FindOutput(workload, stage, found) ? std::optional(found) : std::nullopt;
}

Indices With(Indices indices, size_t place, const Expr& index) {
  indices[place] = index;
  return indices;
}

Indices Concatenated(Indices first, const Indices& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// sums[product of each level..., i...], of element(block down, block across, i).
TensorRef SumQuadrants(
    WorkloadBuilder& builder, const GroupedMatrix& sums, int levels, const Indices& shape,
    absl::FunctionRef<Expr(const Expr& down, const Expr& across, const Indices& i)> element) {
  if (levels == 1) {
    return builder.Compute(Concatenated({kProducts}, shape), [&](const Indices& i) {
      return Transform(sums, i[0],
                       [&](int q) { return element(q / 2, q % 2, {i.begin() + 1, i.end()}); });
    });
  }
  const TensorRef half =
      builder.Compute(Concatenated({kProducts, 2, 2}, shape), [&](const Indices& i) {
        return Transform(sums, i[0], [&](int q) {
          return element(i[1] + q / 2 * 2, i[2] + q % 2 * 2, {i.begin() + 3, i.end()});
        });
      });
  return builder.Compute(Concatenated({kProducts, kProducts}, shape), [&](const Indices& i) {
    return Transform(sums, i[1], [&](int q) {
      return half(Concatenated({i[0], q / 2, q % 2}, {i.begin() + 2, i.end()}));
    });
  });
}

// products[product of each level..., rows..., column].
TensorRef Multiply(const TensorRef& data, const TensorRef& weights, DType type, bool in_pairs,
                   WorkloadBuilder& builder) {
  const int column = data.rank() - 1;
  const Expr step = Axis(column + 1);
  Indices rows;
  for (int axis = 0; axis < column; ++axis) rows.push_back(Axis(axis));
  const Indices batches(rows.begin(), rows.begin() + (weights.rank() - 2));
  const Indices shape = With(data.shape, column, weights.shape[batches.size()]);
  const WeightedSum sum{data(Concatenated(rows, {step})),
                        weights(Concatenated(batches, {Axis(column), step})),
                        Concatenated(shape, {data.shape.back()}), column + 1, column};
  if (!in_pairs) {
    return builder.Reduce(kAdd, shape, {data.shape.back()}, [&](const Indices&, const Indices&) {
      return Cast(type, sum.data) * Cast(type, sum.weight);
    });
  }
  const Expr element = SumInPairs(sum, builder);
  return builder.Compute(shape, [&](const Indices&) -> const Expr& { return element; });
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
void ApplyStrassen(Workload& workload, int stage, int levels, bool in_pairs) {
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

  WeightedSum operands = product.sum;
  const DType sum_type = direct.initial[0].type();
  Expr scale;
  if (IsFloat(sum_type)) {
    scale = Balance(operands, builder);
  } else {
    // Sums of a few bytes fit 16 bits, and those of the products may wrap round, so all is exact.
    operands.data = Cast(kInt16, operands.data);
    operands.weight = Cast(kInt16, operands.weight);
  }
  const TensorRef weights = SumQuadrants(
      builder, WeightSums(), levels, {fewer_columns, fewer_steps},
      [&](const Expr& down, const Expr& across, const Indices& i) {
        return Substitute(
            operands.weight, kAxis,
            Concatenated(rows, {across * fewer_columns + i[0], down * fewer_steps + i[1]}));
      });
  const TensorRef data = SumQuadrants(
      builder, DataSums(), levels, Concatenated(fewer_rows, {fewer_steps}),
      [&](const Expr& down, const Expr& across, const Indices& i) {
        // The last row stands in for those past it.
        const Expr place = i[row] * parts + down;
        const bool is_even = Simplifier().CanProve(Equal(FloorMod(rows[row], parts), 0));
        const Indices at =
            With({i.begin(), i.end() - 1}, row, is_even ? place : Min(place, rows[row] - 1));
        return Substitute(operands.data, kAxis,
                          Concatenated(at, {0, across * fewer_steps + i.back()}));
      });

  const Indices block = Concatenated(fewer_rows, {fewer_columns});
  const TensorRef products = Multiply(data, weights, sum_type, in_pairs, builder);
  const TensorRef half =
      levels == 1
          ? products
          : builder.Compute(Concatenated({kQuadrants, kProducts}, block), [&](const Indices& i) {
              return Transform(ResultSums(), i[0], [&](int p) { return products(With(i, 0, p)); });
            });
  Indices at;
  for (int axis = 0; axis < column; ++axis) at.push_back(Axis(axis));
  const Indices in_block = Concatenated(With(at, row, FloorDiv(Axis(row), parts)),
                                        {FloorMod(Axis(column), fewer_columns)});
  const Expr sum = Cases(FloorMod(Axis(row), parts), parts, [&](int down) {
    return Cases(FloorDiv(Axis(column), fewer_columns), parts, [&](int across) {
      const Indices outer = levels == 1 ? Indices() : Indices{down / 2 * 2 + across / 2};
      return Transform(ResultSums(), down % 2 * 2 + across % 2, [&](int p) {
        return half(Concatenated(Concatenated(outer, {p}), in_block));
      });
    });
  });
  workload = std::move(builder).Finish();

  ReplaceReduction(workload, stage, old_stages, scale.defined() ? sum * scale : sum);
  if (product.output != direct.results[0]) {
    const int sums = workload.Producer(direct.results[0]);
    InlineStage(workload, sums);
    workload.stages.erase(workload.stages.begin() + sums);
  }
  CutOutputAxis(workload, product.output, product.output_column, parts);
}

}  // namespace hone::schedule
