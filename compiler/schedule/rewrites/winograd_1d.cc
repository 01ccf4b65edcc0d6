#include "compiler/schedule/rewrites/winograd_1d.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/schedule/rewrites/winograd_matrices.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/size.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

constexpr int kMostLinePoints = 8;
// More than six points double a sum's rounding error, which also grows with the root of its length.
constexpr int64_t kMostChannelsForManyPoints = 128;
constexpr double kMostProductsLeft = 0.8;  // As a share of the direct convolution's.
constexpr int64_t kFewestChannels = 16;    // And filters. Both share the cost of the transforms.

// result[..., position, ..., filter] = sum of data[..., place, ..., channel] * weight, where
// place = stride * position + dilation * tap. The weights may differ along other axes, as groups
// do.
struct Line {
  Expr data;
  Expr weight;
  int place = -1;  // The data's dimension.
  int position = -1;
  int tap = -1;
  int channel = -1;
  int64_t window = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
};

bool EndsInBorder(const Workload& workload, const Line& line) {
  const int producer = workload.Producer(line.data.id());
  if (producer < 0) return false;
  const Stage& stage = workload.stages[producer];
  const std::optional<Padding> padding = MatchPadding(stage);
  return padding && padding->high[line.place] != stage.extents[line.place];
}

std::optional<Line> MatchLine(const Workload& workload, const Stage& stage) {
  std::vector<Expr> factors = Factors(stage);
  if (factors.size() != 2 || !stage.values[0].Is(kAdd) || !stage.values[0][1].Is(kMul) ||
      stage.axis_count() != stage.rank + 2 || stage.rank < 2 ||
      stage.initial[0] != Constant(DType::kFloat32, 0) ||
      std::ranges::count(stage.extents, Expr(0)) != 0)
    return std::nullopt;
  const std::vector<bool> constant = ConstantTensors(workload);
  if (IsMadeOfConstants(factors[0], constant)) std::swap(factors[0], factors[1]);
  Line line{factors[0], factors[1]};
  if (!line.data.Is(kRead) || !IsMadeOfConstants(line.weight, constant)) return std::nullopt;

  for (int d = 0; d < std::ssize(line.data.operands()); ++d) {
    const LinearForm form = LinearForm::Of(line.data[d]);
    const auto is_forward = [](const auto& term) {
      return term.atom.Is(kAxis) && term.coefficient > 0;
    };
    if (form.constant != 0 || !std::ranges::all_of(form.terms, is_forward)) return std::nullopt;
    if (form.terms.size() != 2) continue;
    const auto& [position, stride] = form.terms.front();
    const auto& [tap, dilation] = form.terms.back();
    if (position.id() >= stage.rank || tap.id() < stage.rank || Contains(line.weight, position))
      continue;
    if (line.place >= 0) return std::nullopt;
    line.place = d;
    line.position = position.id();
    line.tap = tap.id();
    line.stride = stride;
    line.dilation = dilation;
  }
  if (line.place < 0) return std::nullopt;
  line.channel = line.tap == stage.rank ? stage.rank + 1 : stage.rank;
  line.window = stage.extents[line.tap].AsInt().value_or(0);
  const auto uses = [&](int axis) {
    return std::ranges::count_if(line.data.operands(),
                                 [&](const Expr& index) { return Contains(index, Axis(axis)); });
  };
  const int filter = stage.rank - 1;
  if (uses(line.position) != 1 || uses(line.tap) != 1 || uses(filter) != 0 ||
      stage.extents[filter].AsInt() < kFewestChannels ||
      stage.extents[line.channel].AsInt() < kFewestChannels || line.window <= line.stride ||
      (line.stride > 1 && line.dilation > 1) || !EndsInBorder(workload, line))
    return std::nullopt;
  return line;
}

// The whole window if a tile has few enough points then, and else the step from tile to tile.
int64_t ChunkLength(const Line& line, int size) {
  return (size - 1) * line.stride + line.window <= kMostLinePoints ? line.window
                                                                   : size * line.stride;
}

}  // namespace

std::vector<int> LineTileSizes(const Workload& workload, int stage) {
  const std::optional<Line> line = MatchLine(workload, workload.stages[stage]);
  std::vector<int> sizes;
  for (int size = 2; line && size < kMostLinePoints; ++size) {
    const int64_t chunk = ChunkLength(*line, size);
    const int64_t points = (size - 1) * line->stride + chunk;
    const bool is_accurate =
        HasTransforms(size, chunk, line->stride) ||
        workload.stages[stage].extents[line->channel].AsInt() <= kMostChannelsForManyPoints;
    if (points <= kMostLinePoints && is_accurate &&
        static_cast<double>(points * CeilDivInt(line->window, chunk)) <=
            kMostProductsLeft * static_cast<double>(size * line->window))
      sizes.push_back(size);
  }
  return sizes;
}

// The outputs of a tile lie a dilation apart, so that many tiles are interleaved.
void ApplyWinogradToLine(Workload& workload, int stage, int size) {
  const Stage direct = workload.stages[stage];
  const Line line = *MatchLine(workload, direct);
  const int64_t chunk = ChunkLength(line, size);
  const int64_t chunks = CeilDivInt(line.window, chunk);
  const WinogradTransforms transforms =
      MakeTransforms(size, static_cast<int>(chunk), static_cast<int>(line.stride));
  const int64_t reach = size * line.dilation;
  const Size spans = CeilDiv(Size::Of(direct.extents[line.position]), reach);
  const int filter = direct.rank - 1;

  const size_t old_stages = workload.stages.size();
  const TensorRef source{line.data.id(), line.data.type(), workload.tensors[line.data.id()].shape};
  WorkloadBuilder builder(std::move(workload));
  std::vector<Expr> overhang(source.rank(), 0);
  overhang[line.place] =
      Max((spans * reach - 1) * line.stride + (chunks * chunk - 1) * line.dilation + 1 -
              Size::Of(source.shape[line.place]),
          0);
  const TensorRef padded =
      builder.Pad(source, std::vector<Expr>(source.rank(), 0), overhang, Constant(source.type, 0));

  // All three are indexed by a point, and then like the result, with tiles for positions.
  Indices shape = {transforms.points()};
  shape.insert(shape.end(), direct.extents.begin(), direct.extents.begin() + direct.rank);
  shape[1 + line.position] = spans * line.dilation;
  const auto axes_of = [&](const Indices& i) {
    Indices axes(i.begin() + 1, i.begin() + 1 + direct.rank);
    axes.resize(direct.axis_count());
    return axes;
  };

  Indices data_shape = shape;
  data_shape[1 + line.position] = (spans + (chunks - 1)) * line.dilation;
  data_shape.back() = direct.extents[line.channel];
  const TensorRef data = builder.Compute(data_shape, [&](const Indices& i) {
    Indices axes = axes_of(i);
    const Expr& tile = i[1 + line.position];
    axes[line.position] = FloorDiv(tile, line.dilation) * reach + FloorMod(tile, line.dilation);
    axes[line.channel] = i.back();
    return Transform(transforms.data, i[0], [&](int j) {
      axes[line.tap] = j;
      return Substitute(padded(line.data.operands()), kAxis, axes);
    });
  });

  const auto where_weights_differ = [&](Indices indices, const Expr& elsewhere) {
    for (int axis = 0; axis < filter; ++axis) {
      if (!Contains(line.weight, Axis(axis))) indices[1 + axis] = elsewhere;
    }
    return indices;
  };
  Indices weights_shape = where_weights_differ(shape, 1);
  weights_shape.insert(weights_shape.end(), {chunks, direct.extents[line.channel]});
  const TensorRef weights = builder.Compute(weights_shape, [&](const Indices& i) {
    Indices axes = axes_of(i);
    axes[line.channel] = i.back();
    return Transform(transforms.weights, i[0], [&](int j) {
      const Expr tap = axes[line.tap] = i[i.size() - 2] * chunk + j;
      return Select(Less(tap, line.window), Substitute(line.weight, kAxis, axes), 0);
    });
  });

  Indices steps = {direct.extents[line.channel]};
  if (chunks > 1) steps.insert(steps.begin(), chunks);
  const TensorRef product =
      builder.Reduce(kAdd, shape, steps, [&](const Indices& i, const Indices& r) {
        const Expr which = chunks > 1 ? r[0] : 0;
        Indices datum = i;
        datum[1 + line.position] = i[1 + line.position] + which * line.dilation;
        datum.back() = r.back();
        Indices weight = where_weights_differ(i, 0);
        weight.insert(weight.end(), {which, r.back()});
        return data(datum) * weights(weight);
      });

  const auto side_by_side = [&](const Indices& i) {
    return Transform(transforms.result, FloorMod(i[line.position], size), [&](int point) {
      Indices at = i;
      at[line.position] = FloorDiv(i[line.position], size);
      at.insert(at.begin(), point);
      return product(at);
    });
  };
  Indices element;
  for (int axis = 0; axis < direct.rank; ++axis) element.push_back(Axis(axis));
  Expr value = side_by_side(element);
  if (line.dilation > 1) {
    Indices tiles(shape.begin() + 1, shape.end());
    tiles[line.position] = spans * reach;
    const Expr at = Axis(line.position);
    element[line.position] = FloorDiv(at, reach) * reach + FloorMod(at, line.dilation) * size +
                             FloorMod(FloorDiv(at, line.dilation), size);
    value = builder.Compute(tiles, side_by_side)(element);
  }
  workload = std::move(builder).Finish();
  ReplaceReduction(workload, stage, old_stages, value);
  if (padded.id != source.id) MergeIntoNextBorder(workload, source.id);
}

}  // namespace hone::schedule
