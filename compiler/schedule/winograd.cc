#include "compiler/schedule/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "compiler/schedule/constants.h"
#include "compiler/schedule/pack.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"

namespace hone {
namespace {

using enum ExprKind;

// Where the polynomials are evaluated, besides infinity. With these a layer errs by under 1e-6,
// less than half of what 0, 1, -1, 2, -2 give. Larger tiles err by 3e-6, which a deep network can
// amplify past the tolerance.
constexpr std::array kFewPoints = {0.0, 1.0, -1.0};
constexpr std::array kPoints = {0.0, 0.625, -0.625, 1.5, -1.5};

using Matrix = std::vector<std::vector<double>>;

struct Transforms {
  Matrix data;     // Points by inputs.
  Matrix weights;  // Points by taps.
  Matrix result;   // Outputs by points.
};

// The Cook-Toom construction.
Transforms MakeTransforms(int size, int window) {
  const int finite = size + window - 2;
  const double* points = finite <= std::ssize(kFewPoints) ? kFewPoints.data() : kPoints.data();
  Transforms transforms{.result = Matrix(size, std::vector<double>(finite + 1))};
  for (int j = 0; j <= finite; ++j) {
    std::vector<double> product(finite + 1);  // Of (x - p) over the other points, by power of x.
    product[0] = 1;
    double value_at_point = 1;
    for (int other = 0; other < finite; ++other) {
      if (other == j) continue;
      for (int power = finite; power >= 0; --power) {
        product[power] = (power > 0 ? product[power - 1] : 0) - points[other] * product[power];
      }
      if (j < finite) value_at_point *= points[j] - points[other];
    }
    transforms.data.push_back(product);
    // At infinity only a polynomial's highest power counts.
    const auto power_of_point = [&](int power, int highest) {
      return j < finite ? std::pow(points[j], power) : static_cast<double>(power == highest);
    };
    std::vector<double>& taps = transforms.weights.emplace_back();
    for (int k = 0; k < window; ++k) taps.push_back(power_of_point(k, window - 1) / value_at_point);
    for (int i = 0; i < size; ++i) transforms.result[i][j] = power_of_point(i, size - 1);
  }
  return transforms;
}

Expr AddMultiple(const Expr& sum, double factor, const Expr& term) {
  if (factor == 0) return sum;
  if (factor == -1 && sum.defined()) return sum - term;
  const Expr multiple = factor == 1 ? term : term * Constant(term.type(), factor);
  return sum.defined() ? sum + multiple : multiple;
}

// Points come in pairs p and -p, so rows share sums: over inputs of equal parity, and over the two
// points of a pair.
int ByParity(int column) { return column % 2; }
int ByPair(int column) { return (column + 1) / 2; }

// Row number `row` of the matrix times the vector of element(j). It is a chain of selects, which
// unrolling resolves. Columns are summed in groups, scaled so that rows have common subexpressions.
Expr Transform(const Matrix& matrix, const Expr& row, int (*group_of)(int),
               absl::FunctionRef<Expr(int)> element) {
  Expr chain;
  for (int r = static_cast<int>(matrix.size()) - 1; r >= 0; --r) {
    const int columns = static_cast<int>(matrix[r].size());
    std::vector<std::pair<double, Expr>> groups(columns);
    for (int j = columns - 1; j >= 0; --j) {
      auto& [scale, sum] = groups[group_of(j)];
      if (matrix[r][j] == 0) continue;
      if (!sum.defined()) scale = matrix[r][j];
      sum = AddMultiple(sum, matrix[r][j] / scale, element(j));
    }
    std::ranges::stable_partition(groups, [](const auto& group) { return group.first == 1; });
    Expr total;
    for (const auto& [scale, sum] : groups) total = AddMultiple(total, scale, sum);
    chain = chain.defined() ? Select(Equal(row, r), total, chain) : total;
  }
  return chain;
}

// result[batch..., y, x, filter] = sum of data[batch..., y + dy, x + dx, channel] * weight,
// with the axes in any order.
struct Convolution {
  Expr data;
  Expr weight;
  std::vector<int> batch;
  std::vector<int> positions;  // y and x.
  std::vector<int> taps;       // dy and dx.
  int channel = -1;
  int filter = -1;
};

std::optional<Convolution> MatchConvolution(const Workload& workload, const Stage& stage) {
  std::vector<Expr> factors = Factors(stage);
  if (factors.size() != 2 || !stage.values[0].Is(kAdd) || stage.axis_count() != stage.rank + 3 ||
      stage.initial[0] != Constant(DType::kFloat32, 0) ||
      !std::ranges::all_of(stage.extents, [](const Expr& e) { return e.AsInt() > 0; })) {
    return std::nullopt;
  }
  const std::vector<bool> constant = ConstantTensors(workload);
  if (IsMadeOfConstants(factors[0], constant)) std::swap(factors[0], factors[1]);
  Convolution found{factors[0], factors[1]};
  if (!found.data.Is(kRead) || !IsMadeOfConstants(found.weight, constant)) return std::nullopt;

  std::vector<int> uses(stage.axis_count());
  for (const Expr& index : found.data.operands()) {
    const LinearForm form = LinearForm::Of(index);
    if (form.constant != 0 || form.terms.empty() || form.terms.size() > 2) return std::nullopt;
    for (const auto& [atom, coefficient] : form.terms) {
      if (!atom.Is(kAxis) || coefficient != 1 || uses[atom.id()]++ != 0) return std::nullopt;
    }
    const int first = form.terms.front().atom.id();
    const int last = form.terms.back().atom.id();
    if (first < stage.rank && Contains(found.weight, Axis(first))) return std::nullopt;
    if (first == last && first < stage.rank) {
      found.batch.push_back(first);
    } else if (first == last) {
      found.channel = first;
    } else if (first < stage.rank && last >= stage.rank) {
      found.positions.push_back(first);
      found.taps.push_back(last);
    }
  }
  found.filter = static_cast<int>(std::ranges::find(uses, 0) - uses.begin());
  if (found.taps.size() != 2 || found.channel < 0 || std::ranges::count(uses, 0) != 1 ||
      std::ssize(found.batch) + 3 != stage.rank ||
      stage.extents[found.taps[0]] != stage.extents[found.taps[1]]) {
    return std::nullopt;
  }
  return found;
}

}  // namespace

std::vector<int> WinogradSizes(const Workload& workload, int stage) {
  const std::optional<Convolution> found = MatchConvolution(workload, workload.stages[stage]);
  if (!found) return {};
  const int64_t window = workload.stages[stage].extents[found->taps[0]].int_value();
  std::vector<int> sizes;
  for (int size = 2; size + window - 2 <= std::ssize(kPoints); ++size) sizes.push_back(size);
  return sizes;
}

void ApplyWinograd(Workload& workload, int stage, int size) {
  const Stage direct = workload.stages[stage];
  const Convolution conv = *MatchConvolution(workload, direct);
  const auto extent = [&](int axis) { return direct.extents[axis].int_value(); };
  const int window = static_cast<int>(extent(conv.taps[0]));
  const int points = size + window - 1;
  const Transforms transforms = MakeTransforms(size, window);

  // Tiles are numbered along one axis, which becomes the rows of the product. Here are an output
  // element's tile, and a tile's first element, with Axis(2) for the tile.
  Expr tile_of_element = 0;
  std::vector<Expr> corner(direct.axis_count());
  int64_t tiles = 1;
  std::vector<int> tiled = conv.batch;
  tiled.insert(tiled.end(), conv.positions.begin(), conv.positions.end());
  for (size_t i = tiled.size(); i-- > 0;) {
    const int64_t step = i < conv.batch.size() ? 1 : size;
    const int64_t count = CeilDivInt(extent(tiled[i]), step);
    tile_of_element = tile_of_element + FloorDiv(Axis(tiled[i]), step) * tiles;
    corner[tiled[i]] = FloorMod(FloorDiv(Axis(2), tiles), count) * step;
    tiles *= count;
  }

  const size_t old_stages = workload.stages.size();
  const TensorRef source{conv.data.id(), conv.data.type(), workload.tensors[conv.data.id()].shape};
  WorkloadBuilder builder(std::move(workload));

  // The last tiles may reach past the data.
  std::vector<Expr> overhang(source.rank(), 0);
  for (int d = 0; d < source.rank(); ++d) {
    for (const int axis : conv.positions) {
      if (!Contains(conv.data[d], Axis(axis))) continue;
      overhang[d] = Max(RoundUpInt(extent(axis), size) + window - 1 - source.shape[d], 0);
    }
  }
  const TensorRef padded =
      builder.Pad(source, std::vector<Expr>(source.rank(), 0), overhang, Constant(source.type, 0));

  // Both operands are indexed [point down, point across, row, channel], where a row is a tile of
  // the data or a filter. Each is transformed down, then across.
  const auto transform_twice = [&](const Expr& operand, std::vector<Expr> axes, const Expr& rows,
                                   const Matrix& matrix) {
    const Expr channels = direct.extents[conv.channel];
    axes[conv.channel] = Axis(3);
    axes[conv.taps[1]] = Axis(1);
    const TensorRef half =
        builder.Compute({points, std::ssize(matrix[0]), rows, channels}, [&](const Indices& i) {
          return Transform(matrix, i[0], ByParity, [&](int j) {
            axes[conv.taps[0]] = j;
            return Substitute(operand, kAxis, axes);
          });
        });
    return builder.Compute({points, points, rows, channels}, [&](const Indices& i) {
      return Transform(matrix, i[1], ByParity, [&](int j) { return half({i[0], j, i[2], i[3]}); });
    });
  };
  const Expr filters = direct.extents[conv.filter];
  std::vector<Expr> filter_axes(direct.axis_count());
  filter_axes[conv.filter] = Axis(2);
  const TensorRef weights = transform_twice(conv.weight, filter_axes, filters, transforms.weights);
  const TensorRef data =
      transform_twice(padded(conv.data.operands()), corner, tiles, transforms.data);

  const TensorRef product =
      builder.Reduce(kAdd, {points, points, tiles, filters}, {direct.extents[conv.channel]},
                     [&](const Indices& i, const Indices& r) {
                       return data({i[0], i[1], i[2], r[0]}) * weights({i[0], i[1], i[3], r[0]});
                     });
  const TensorRef half = builder.Compute({size, points, tiles, filters}, [&](const Indices& i) {
    return Transform(transforms.result, i[0], ByPair,
                     [&](int j) { return product({j, i[1], i[2], i[3]}); });
  });
  workload = std::move(builder).Finish();

  Stage& result = workload.stages[stage];
  result.extents.resize(result.rank);
  result.initial.clear();
  const Expr down = FloorMod(Axis(conv.positions[0]), size);
  const Expr across = FloorMod(Axis(conv.positions[1]), size);
  result.values = {Transform(transforms.result, across, ByPair, [&](int j) {
    return half({down, j, tile_of_element, Axis(conv.filter)});
  })};
  std::rotate(workload.stages.begin() + stage, workload.stages.begin() + old_stages,
              workload.stages.end());
  for (Stage& each : workload.stages) SimplifyStage(each);

  // A border round a border is one border.
  const int border = workload.Producer(source.id);
  if (padded.id != source.id && border >= 0 && MatchPadding(workload.stages[border]) &&
      workload.tensors[source.id].role == TensorRole::kTemporary &&
      workload.Consumers(border).size() == 1) {
    InlineStage(workload, border);
    workload.stages.erase(workload.stages.begin() + border);
  }
}

}  // namespace hone
