#include "compiler/schedule/rewrites/winograd_matrices.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "compiler/tensor/integer_math.h"

namespace hone::schedule {
namespace {

// Where the polynomials are evaluated, besides infinity. With these a layer errs by under 1e-6,
// less than half of what 0, 1, -1, 2, -2 give. Larger tiles err by 3e-6, which a deep network can
// amplify past the tolerance.
constexpr std::array kFewPoints = {0.0, 1.0, -1.0};
constexpr std::array kPoints = {0.0, 0.625, -0.625, 1.5, -1.5};
constexpr std::array kWholePoints = {0.0, 1.0, -1.0, 2.0, -2.0};
// Along a single axis, more points err no more than fewer do along two.
constexpr std::array kManyPoints = {0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0};
using Points = std::span<const double>;

// An int8 weight that grows by this along both axes still fits 16 bits.
constexpr double kMostWeightGrowth = 15;

using Matrix = std::vector<std::vector<double>>;

Matrix Identity(int size) {
  Matrix identity(size, std::vector<double>(size));
  for (int i = 0; i < size; ++i) identity[i][i] = 1;
  return identity;
}

// The Cook-Toom construction, for stride 1 and without the groups.
WinogradTransforms CookToom(int size, int window, Points many_points) {
  // With one tap or one output there is nothing to save.
  if (window == 1) return {{Identity(size)}, {Matrix(size, {1})}, {Identity(size)}};
  if (size == 1)
    return {{Identity(window)}, {Identity(window)}, {Matrix(1, std::vector<double>(window, 1))}};
  const int finite = size + window - 2;
  const double* points = finite <= std::ssize(kFewPoints) ? kFewPoints.data() : many_points.data();
  WinogradTransforms transforms{.result = {Matrix(size, std::vector<double>(finite + 1))}};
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
    transforms.data.rows.push_back(product);
    // At infinity only a polynomial's highest power counts.
    const auto power_of_point = [&](int power, int highest) {
      return j < finite ? std::pow(points[j], power) : static_cast<double>(power == highest);
    };
    std::vector<double>& taps = transforms.weights.rows.emplace_back();
    for (int k = 0; k < window; ++k) taps.push_back(power_of_point(k, window - 1) / value_at_point);
    for (int i = 0; i < size; ++i) transforms.result.rows[i][j] = power_of_point(i, size - 1);
  }
  return transforms;
}

Expr AddMultiple(const Expr& sum, double factor, const Expr& term) {
  if (factor == 0) return sum;
  if (factor == -1 && sum.defined()) return sum - term;
  const Expr multiple = factor == 1 ? term : term * Constant(term.type(), factor);
  return sum.defined() ? sum + multiple : multiple;
}

double SumOfMagnitudes(const std::vector<double>& row) {
  double sum = 0;
  for (const double entry : row) sum += std::abs(entry);
  return sum;
}

bool IsWholeTimes(const std::vector<double>& row, double factor) {
  return std::ranges::all_of(
      row, [&](double entry) { return std::abs(std::remainder(entry * factor, 1)) < 1e-9; });
}

// What to take out of each group's sum: its last column's entry, or as much of it as leaves whole
// numbers.
std::vector<double> GroupScales(const std::vector<double>& row, const std::vector<int>& groups,
                                bool whole) {
  std::vector<double> scales(row.size());
  for (size_t j = row.size(); j-- > 0;) {
    double& scale = scales[groups[j]];
    if (scale == 0) scale = row[j];
    if (whole) scale = std::copysign(std::gcd(std::lround(scale), std::lround(row[j])), scale);
  }
  return scales;
}

// A strided convolution is the sum of one at stride 1 for each residue of its taps.
WinogradTransforms StridedCookToom(int size, int window, int stride, Points points) {
  const int inputs = (size - 1) * stride + window;
  const auto spread = [&](const std::vector<double>& dense, int residue, int length) {
    std::vector<double> row(length);
    for (size_t j = 0; j < dense.size(); ++j) row[residue + j * stride] = dense[j];
    return row;
  };
  WinogradTransforms all{.result = {Matrix(size)}};
  for (int residue = 0; residue < stride; ++residue) {
    const WinogradTransforms part =
        CookToom(size, static_cast<int>(CeilDivInt(window - residue, stride)), points);
    const int first = all.points();
    for (int j = 0; j < part.points(); ++j) {
      all.data.rows.push_back(spread(part.data.rows[j], residue, inputs));
      all.weights.rows.push_back(spread(part.weights.rows[j], residue, window));
      for (int i = 0; i < size; ++i) all.result.rows[i].push_back(part.result.rows[i][j]);
      all.result.groups.push_back(first + (j + 1) / 2);
    }
  }
  for (int j = 0; j < inputs; ++j) all.data.groups.push_back(j / stride % 2);
  all.weights.groups = all.data.groups;
  return all;
}

}  // namespace

double GroupedMatrix::Growth() const {
  return SumOfMagnitudes(std::ranges::max(rows, {}, SumOfMagnitudes));
}

bool HasTransforms(int size, int64_t window, int64_t stride) {
  return size + CeilDivInt(window, stride) - 2 <= std::ssize(kPoints);
}

WinogradTransforms MakeTransforms(int size, int window, int stride) {
  return StridedCookToom(size, window, stride,
                         HasTransforms(size, window, stride) ? Points(kPoints) : kManyPoints);
}

WinogradTransforms MakeIntegerTransforms(int size, int window, int stride) {
  WinogradTransforms all = StridedCookToom(size, window, stride, kWholePoints);
  // Only the weights' matrix has fractions.
  const auto is_whole = [&](const std::vector<double>& row) {
    return IsWholeTimes(row, static_cast<double>(all.scale));
  };
  while (!std::ranges::all_of(all.weights.rows, is_whole)) ++all.scale;
  for (int point = 0; point < all.points(); ++point) {
    std::vector<double>& taps = all.weights.rows[point];
    for (double& tap : taps) tap = std::round(tap * static_cast<double>(all.scale));
    // The weights take the scale for free, but the result has more room for it.
    while (SumOfMagnitudes(taps) > kMostWeightGrowth && IsWholeTimes(taps, 0.5)) {
      for (double& tap : taps) tap /= 2;
      for (std::vector<double>& output : all.result.rows) output[point] *= 2;
    }
  }
  return all;
}

Expr Cases(const Expr& index, int count, absl::FunctionRef<Expr(int)> value) {
  Expr chain = value(count - 1);
  for (int i = count - 2; i >= 0; --i) chain = Select(Equal(index, i), value(i), chain);
  return chain;
}

// Columns are summed in groups, scaled so that rows have common subexpressions.
Expr Transform(const GroupedMatrix& grouped, const Expr& row,
               absl::FunctionRef<Expr(int)> element) {
  const Matrix& matrix = grouped.rows;
  const bool whole = !IsFloat(element(0).type());
  return Cases(row, static_cast<int>(matrix.size()), [&](int r) {
    const int columns = static_cast<int>(matrix[r].size());
    std::vector<std::pair<double, Expr>> groups;
    for (const double scale : GroupScales(matrix[r], grouped.groups, whole)) {
      groups.emplace_back(scale, Expr());
    }
    for (int j = columns - 1; j >= 0; --j) {
      auto& [scale, sum] = groups[grouped.groups[j]];
      if (matrix[r][j] != 0) sum = AddMultiple(sum, matrix[r][j] / scale, element(j));
    }
    std::ranges::stable_partition(groups, [](const auto& group) { return group.first == 1; });
    Expr total;
    for (const auto& [scale, sum] : groups) total = AddMultiple(total, scale, sum);
    return total;
  });
}

}  // namespace hone::schedule
