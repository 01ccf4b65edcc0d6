#include "compiler/schedule/rewrites/winograd.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>

#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/schedule/rewrites/winograd_matrices.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/size.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

// Along one axis. A transform holds the square of this in registers, as far as they go.
constexpr int kMostPoints = 7;
constexpr int kHeightFactor = 10;  // In the number that stands for a size.

// result[batch..., y, x, filter] = sum of data[batch..., row, column, channel] * weight, where
// row = stride * y + dilation * dy and likewise the column, with the axes in any order.
struct Convolution {
  Expr data;
  Expr weight;
  std::vector<int> batch;
  std::vector<int> positions;  // y and x.
  std::vector<int> taps;       // dy and dx.
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  int channel = -1;
  int filter = -1;

  bool IsOfBytes() const { return IsByte(data.type()); }
};

std::optional<Convolution> MatchConvolution(const Workload& workload, const Stage& stage) {
  std::vector<Expr> factors = Factors(stage);
  if (factors.size() != 2 || !stage.values[0].Is(kAdd) || stage.values[0][1].Is(kDot) ||
      stage.axis_count() != stage.rank + 3 || !NarrowFactors(stage, factors) ||
      std::ranges::count(stage.extents, Expr(0)) != 0) {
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
      const bool is_plain = coefficient == 1 || (coefficient > 1 && form.terms.size() == 2);
      if (!atom.Is(kAxis) || !is_plain || uses[atom.id()]++ != 0) return std::nullopt;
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
      found.strides.push_back(form.terms.front().coefficient);
      found.dilations.push_back(form.terms.back().coefficient);
    }
  }
  found.filter = static_cast<int>(std::ranges::find(uses, 0) - uses.begin());
  if (found.taps.size() != 2 || found.channel < 0 || std::ranges::count(uses, 0) != 1 ||
      std::ssize(found.batch) + 3 != stage.rank ||
      !std::ranges::all_of(
          std::array{found.filter, found.channel, found.taps[0]},
          [&](int axis) { return stage.extents[axis].Is(kInt); }) ||
      stage.extents[found.taps[0]] != stage.extents[found.taps[1]] ||
      found.strides[0] != found.strides[1] ||
      (found.strides[0] > 1 && std::ranges::max(found.dilations) > 1)) {
    return std::nullopt;
  }
  return found;
}

// Tiles are numbered along one axis, which becomes the rows of the product. If their number is
// open, they keep an axis for each of the image's, so that a block of them still has a known size.
//
// The elements of a dilated convolution's tile lie a dilation apart, so the last transform writes
// the tiles side by side, and the result is gathered from there.
struct OutputTiles {
  std::vector<Expr> counts;
  std::vector<Expr> corner;  // By axis: the first element of the tile numbered from Axis(2) on.
  // By the result's axis, for the tiles side by side: their shape, and where an element is.
  std::vector<Expr> shape;
  Indices place;
  Indices tile_of_place;
};

OutputTiles CutIntoTiles(const Stage& direct, const Convolution& conv, std::array<int, 2> sizes) {
  OutputTiles tiling{.corner = std::vector<Expr>(direct.axis_count()),
                     .shape = {direct.extents.begin(), direct.extents.begin() + direct.rank}};
  for (int axis = 0; axis < direct.rank; ++axis) tiling.place.push_back(Axis(axis));
  const auto is_fixed = [&](int axis) { return direct.extents[axis].Is(kInt); };
  const bool is_one_axis =
      std::ranges::all_of(conv.positions, is_fixed) && std::ranges::all_of(conv.batch, is_fixed);
  const int rank = is_one_axis ? 1 : direct.rank - 1;
  tiling.counts.assign(rank, 1);
  tiling.tile_of_place.assign(rank, 0);
  int d = rank - 1;
  const auto cut = [&](int axis, int64_t step, int64_t dilation) {
    const int64_t reach = step * dilation;
    const Expr count = CeilDiv(Size::Of(direct.extents[axis]), reach) * dilation;
    const Expr tile =
        is_one_axis ? FloorMod(FloorDiv(Axis(2), tiling.counts[0]), count) : Axis(2 + d);
    tiling.corner[axis] = FloorDiv(tile, dilation) * reach + FloorMod(tile, dilation);
    tiling.tile_of_place[d] =
        tiling.tile_of_place[d] + FloorDiv(Axis(axis), step) * tiling.counts[d];
    tiling.counts[d] = tiling.counts[d] * count;
    if (!is_one_axis) --d;
    if (dilation == 1) return;
    const Expr at = Axis(axis);
    tiling.shape[axis] = count * step;
    tiling.place[axis] = FloorDiv(at, reach) * reach + FloorMod(at, dilation) * step +
                         FloorMod(FloorDiv(at, dilation), step);
  };
  for (const int side : {1, 0}) cut(conv.positions[side], sizes[side], conv.dilations[side]);
  for (const int axis : conv.batch | std::views::reverse) cut(axis, 1, 1);
  return tiling;
}

// [down, across, rows..., last].
Indices AtPoint(const Expr& down, const Expr& across, Indices rows, const Expr& last) {
  rows.insert(rows.begin(), {down, across});
  rows.push_back(last);
  return rows;
}

std::array<int, 2> HeightAndWidth(int size) { return {size / kHeightFactor, size % kHeightFactor}; }

// Down and across.
std::array<WinogradTransforms, 2> TransformsOf(const Stage& direct, const Convolution& conv,
                                               int size) {
  const auto make = conv.IsOfBytes() ? MakeIntegerTransforms : MakeTransforms;
  const int window = static_cast<int>(direct.extents[conv.taps[0]].int_value());
  const int stride = static_cast<int>(conv.strides[0]);
  const auto [height, width] = HeightAndWidth(size);
  return {make(height, window, stride), make(width, window, stride)};
}

// Sums on the way may wrap round. The result can lose the odd part of its scale even so, but needs
// room for the rest.
bool IsExact(const Stage& direct, const Convolution& conv, int size) {
  const auto largest = [](DType type) {
    return static_cast<double>(std::max(Highest(type).int_value(), -Lowest(type).int_value()));
  };
  const double data = largest(conv.data.type());
  const double weight = largest(conv.weight.type());
  const auto [down, across] = TransformsOf(direct, conv, size);
  double sum = std::ldexp(data * weight, std::countr_zero<uint64_t>(down.scale * across.scale));
  for (int axis = direct.rank; axis < direct.axis_count(); ++axis) {
    sum *= static_cast<double>(direct.extents[axis].int_value());
  }
  return data * down.data.Growth() * across.data.Growth() <= INT16_MAX &&
         weight * down.weights.Growth() * across.weights.Growth() <= INT16_MAX && sum <= INT32_MAX;
}

// For an int32 that is a multiple of the divisor, modulo 2^32.
Expr DivideExactly(const Expr& multiple, uint32_t divisor) {
  const int twos = std::countr_zero(divisor);
  const uint32_t odd = divisor >> twos;
  uint32_t inverse = odd;  // Each of Newton's steps doubles the bits that are right.
  while (odd * inverse != 1) inverse *= 2 - odd * inverse;
  const Expr even = odd == 1 ? multiple : multiple * static_cast<int32_t>(inverse);
  return twos == 0 ? even : Binary(kShiftRight, even, twos);
}

}  // namespace

std::vector<int> WinogradSizes(const Workload& workload, int stage) {
  const std::optional<Convolution> found = MatchConvolution(workload, workload.stages[stage]);
  if (!found) return {};
  const int64_t window = workload.stages[stage].extents[found->taps[0]].int_value();
  const int64_t stride = found->strides[0];
  if (stride >= window) return {};  // Windows that do not overlap share nothing.
  std::vector<int> sizes;
  // Where pixels are few, fetching the weights takes longest, and these grow them least.
  if (stride == 1 && window == 3) sizes.push_back(kHeightFactor + 2);
  for (int size = 2;
       HasTransforms(size, window, stride) && (size - 1) * stride + window <= kMostPoints; ++size) {
    sizes.push_back(size * kHeightFactor + size);
  }
  if (found->IsOfBytes()) {
    std::erase_if(sizes, [&](int size) { return !IsExact(workload.stages[stage], *found, size); });
  }
  return sizes;
}

void ApplyWinograd(Workload& workload, int stage, int size) {
  const Stage direct = workload.stages[stage];
  const Convolution conv = *MatchConvolution(workload, direct);
  const int window = static_cast<int>(direct.extents[conv.taps[0]].int_value());
  const int stride = static_cast<int>(conv.strides[0]);
  const std::array<int, 2> sizes = HeightAndWidth(size);
  const auto [down, across] = TransformsOf(direct, conv, size);
  const DType operand_type = conv.IsOfBytes() ? DType::kInt16 : DType::kFloat32;
  const DType sum_type = direct.initial[0].type();
  const OutputTiles tiling = CutIntoTiles(direct, conv, sizes);
  const std::vector<Expr>& tiles = tiling.counts;

  const size_t old_stages = workload.stages.size();
  const TensorRef source{conv.data.id(), conv.data.type(), workload.tensors[conv.data.id()].shape};
  WorkloadBuilder builder(std::move(workload));

  // The last tiles may reach past the data.
  std::vector<Expr> overhang(source.rank(), 0);
  for (int d = 0; d < source.rank(); ++d) {
    for (const int side : {0, 1}) {
      if (!Contains(conv.data[d], Axis(conv.positions[side]))) continue;
      const int64_t dilation = conv.dilations[side];
      const int64_t reach = sizes[side] * dilation;
      const Size last = CeilDiv(Size::Of(direct.extents[conv.positions[side]]), reach) * reach - 1;
      overhang[d] = Max(last * stride + (window - 1) * dilation + 1 - Size::Of(source.shape[d]), 0);
    }
  }
  const TensorRef padded =
      builder.Pad(source, std::vector<Expr>(source.rank(), 0), overhang, Constant(source.type, 0));

  // Both operands are indexed [point down, point across, row, channel], where a row is a tile of
  // the data or a filter. Each is transformed down, then across.
  const auto with = [](Indices i, int d, const Expr& index) {
    i[d] = index;
    return i;
  };
  const auto transform_twice = [&](const Expr& operand, std::vector<Expr> axes, const Indices& rows,
                                   GroupedMatrix WinogradTransforms::* matrix) {
    const Expr channels = direct.extents[conv.channel];
    axes[conv.channel] = Axis(2 + static_cast<int>(rows.size()));
    axes[conv.taps[1]] = Axis(1);
    const TensorRef half = builder.Compute(
        AtPoint(down.points(), std::ssize((across.*matrix).rows[0]), rows, channels),
        [&](const Indices& i) {
          return Transform(down.*matrix, i[0], [&](int j) {
            axes[conv.taps[0]] = j;
            return Cast(operand_type, Substitute(operand, kAxis, axes));
          });
        });
    return builder.Compute(
        AtPoint(down.points(), across.points(), rows, channels), [&](const Indices& i) {
          return Transform(across.*matrix, i[1], [&](int j) { return half(with(i, 1, j)); });
        });
  };
  const Expr filters = direct.extents[conv.filter];
  std::vector<Expr> filter_axes(direct.axis_count());
  filter_axes[conv.filter] = Axis(2);
  const TensorRef weights =
      transform_twice(conv.weight, filter_axes, {filters}, &WinogradTransforms::weights);
  const TensorRef data = transform_twice(padded(conv.data.operands()), tiling.corner, tiles,
                                         &WinogradTransforms::data);

  const TensorRef product =
      builder.Reduce(kAdd, AtPoint(down.points(), across.points(), tiles, filters),
                     {direct.extents[conv.channel]}, [&](const Indices& i, const Indices& r) {
                       return Cast(sum_type, data(with(i, static_cast<int>(i.size()) - 1, r[0]))) *
                              Cast(sum_type, weights({i[0], i[1], i.back(), r[0]}));
                     });
  const auto sum_down = [&](const Indices& i) {
    return Transform(down.result, i[0], [&](int j) { return product(with(i, 0, j)); });
  };
  std::optional<TensorRef> half;  // A single row of outputs shares no sums.
  if (sizes[0] > 1)
    half = builder.Compute(AtPoint(sizes[0], across.points(), tiles, filters), sum_down);
  const auto side_by_side = [&](const Indices& /*i*/) {
    const Expr row = FloorMod(Axis(conv.positions[0]), sizes[0]);
    const Expr scaled =
        Transform(across.result, FloorMod(Axis(conv.positions[1]), sizes[1]), [&](int j) {
          const Indices at = AtPoint(row, j, tiling.tile_of_place, Axis(conv.filter));
          return half ? (*half)(at) : sum_down(at);
        });
    return DivideExactly(scaled, static_cast<uint32_t>(down.scale * across.scale));
  };
  const Expr value = std::ranges::max(conv.dilations) == 1
                         ? side_by_side({})
                         : builder.Compute(tiling.shape, side_by_side)(tiling.place);
  workload = std::move(builder).Finish();
  ReplaceReduction(workload, stage, old_stages, value);
  if (padded.id != source.id) MergeIntoNextBorder(workload, source.id);
}

}  // namespace hone::schedule
