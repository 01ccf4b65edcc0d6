#include "compiler/frontend/formulas/transposed_convolution.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/formulas/term.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

// Where the stride divides the taps, output q * stride + p reads only taps p, p + stride and so on.
// Each phase p is then a small convolution: the phases run as extra output channels, and are
// interleaved. Otherwise the phases differ in their taps, and each is a convolution of its own:
// zero weights would turn an infinite input into NaNs in outputs that it does not reach. With a
// dilation, or very many phases, zeros go between the inputs.

namespace hone::frontend {
namespace {

// Gives [(group, phases..., output), input, reversed taps...].
ValueOr PhaseWeights(NetworkWriter& writer, const TypedValue& weights, int64_t groups,
                     const Ints& phases) {
  const int64_t rank = std::ssize(phases);
  const Shape& shape = weights.shape();
  Shape split = {groups, shape[0] / groups, shape[1]};
  Shape merged = {groups * shape[1], shape[0] / groups};
  Ints order = {0};
  for (int64_t k = 0; k < rank; ++k) {
    const int64_t taps = shape[2 + k] / phases[k];
    split.insert(split.end(), {taps, phases[k]});
    merged[0] *= phases[k];
    merged.push_back(taps);
    order.push_back(4 + 2 * k);
  }
  order.insert(order.end(), {2, 1});
  for (int64_t k = 0; k < rank; ++k) order.push_back(3 + 2 * k);
  ValueOr result = writer.Reshape(writer.Transpose(writer.Reshape(weights, split), order), merged);
  for (int64_t axis = 2; axis < 2 + rank; ++axis)
    result = writer.Slice(result, axis, -1, -merged[axis] - 1, -1);
  return result;
}

// Moves the phases from the channels to the spatial axes.
ValueOr Interleave(NetworkWriter& writer, const TypedValue& y, int64_t groups,
                   int64_t group_outputs, const Ints& phases) {
  const int64_t rank = std::ssize(phases);
  const Sizes& shape = y.sizes();
  Sizes split = {shape[0], groups};
  split.insert(split.end(), phases.begin(), phases.end());
  split.push_back(group_outputs);
  Sizes merged = {shape[0], groups * group_outputs};
  Ints order = {0, 1, 2 + rank};
  for (int64_t k = 0; k < rank; ++k) {
    split.push_back(shape[2 + k]);
    merged.push_back(shape[2 + k] * phases[k]);
    order.insert(order.end(), {3 + rank + k, 2 + k});
  }
  return writer.Reshape(writer.Transpose(writer.Reshape(y, split), order), merged);
}

constexpr std::array<Op, 3> kConvolutions = {Op::kConv1d, Op::kConv2d, Op::kConv3d};

bool HasUnevenPhases(const TypedValue& weights, const std::vector<TransposedAxis>& axes) {
  constexpr int64_t kMostPhases = 16;
  int64_t phases = 1;
  bool is_uneven = false;
  for (size_t k = 0; k < axes.size(); ++k) {
    const int64_t taps = weights.shape()[2 + k];
    phases *= axes[k].stride;
    if (axes[k].dilation != 1 || taps < axes[k].stride || phases > kMostPhases) return false;
    is_uneven |= taps % axes[k].stride != 0;
  }
  return is_uneven;
}

// Channels-last, for the axes from `k` on. `weights` has one phase's taps along the earlier ones.
Term JoinPhases(const Term& x, const Term& weights, int64_t groups,
                const std::vector<TransposedAxis>& axes, const Shape& taps, int64_t k) {
  if (!weights.ok()) return weights;
  NetworkWriter& writer = x.writer();
  const int64_t rank = std::ssize(axes);
  if (k == rank) {
    Ints padding(2 * rank);
    for (int64_t side = 0; side < rank; ++side) {
      padding[side] = weights->shape()[2 + side] - 1;
      padding[rank + side] = (taps[2 + side] - 1) / axes[side].stride;
    }
    return x
        .With(kConvolutions[rank - 1], PhaseWeights(writer, *weights, groups, Ints(rank, 1)),
              {{"padding", padding}, {"groups", groups}})
        .MoveAxis(1, rank + 1);
  }
  std::vector<Term> phases;
  for (int64_t phase = 0; phase < axes[k].stride; ++phase) {
    const Term own = {writer, writer.Slice(weights, 2 + k, phase, taps[2 + k], axes[k].stride)};
    phases.push_back(JoinPhases(x, own, groups, axes, taps, k + 1));
  }
  if (!phases[0].ok()) return phases[0];
  Sizes shape = phases[0]->sizes();
  shape[1 + k] *= axes[k].stride;
  return Stack(phases, 2 + k).Reshape(shape);
}

// Outputs that no tap reaches are zeros.
ValueOr CropOutputs(NetworkWriter& writer, const ValueOr& y,
                    const std::vector<TransposedAxis>& axes) {
  HONE_RETURN_IF_ERROR(y.status());
  const int64_t rank = std::ssize(axes);
  const std::vector<Sizes> none(y->rank(), Sizes{0, 0});
  std::vector<Sizes> widths = none;
  for (int64_t k = 0; k < rank; ++k)
    widths[2 + k][1] = Max(axes[k].first + axes[k].outputs - y->sizes()[2 + k], 0);
  ValueOr result = widths == none ? y : writer.Call(Op::kPad, {y, 0.0}, {{"pad_width", widths}});
  for (int64_t k = 0; k < rank; ++k)
    result = writer.Slice(result, 2 + k, axes[k].first, axes[k].first + axes[k].outputs);
  return result;
}

}  // namespace

ValueOr SpreadWithZeros(NetworkWriter& writer, const TypedValue& x, int64_t axis, int64_t step) {
  if (step == 1) return x;
  std::vector<Ints> widths(x.rank() + 1, Ints{0, 0});
  widths[axis + 1][1] = step - 1;
  const ValueOr columns = writer.Call(Op::kExpandDims, {x}, {{"axis", axis + 1}});
  HONE_ASSIGN_OR_RETURN(const TypedValue padded,
                        writer.Call(Op::kPad, {columns, 0.0}, {{"pad_width", widths}}));
  Sizes shape = x.sizes();
  shape[axis] *= step;
  return writer.Reshape(padded, shape);
}

ValueOr TransposedConvolution(NetworkWriter& writer, const TypedValue& x, const TypedValue& weights,
                              int64_t groups, const std::vector<TransposedAxis>& axes) {
  const int64_t rank = std::ssize(axes);
  if (HasUnevenPhases(weights, axes)) {
    const Term y = JoinPhases({writer, x}, {writer, weights}, groups, axes, weights.shape(), 0);
    return CropOutputs(writer, y.MoveAxis(rank + 1, 1), axes);
  }
  TypedValue spread = x;
  Ints phases;
  Ints dilations;
  Ints padding;
  for (int64_t k = 0; k < rank; ++k) {
    const TransposedAxis& axis = axes[k];
    const int64_t taps = weights.shape()[2 + k];
    phases.push_back(axis.dilation == 1 && taps % axis.stride == 0 ? axis.stride : 1);
    dilations.push_back(axis.dilation);
    padding.push_back((taps / phases[k] - 1) * axis.dilation);
    HONE_ASSIGN_OR_RETURN(spread, SpreadWithZeros(writer, spread, 2 + k, axis.stride / phases[k]));
  }
  HONE_ASSIGN_OR_RETURN(
      TypedValue y,
      writer.Call(kConvolutions[rank - 1], {spread, PhaseWeights(writer, weights, groups, phases)},
                  {{"dilation", dilations}, {"padding", padding}, {"groups", groups}}));
  return CropOutputs(writer, Interleave(writer, y, groups, weights.shape()[1], phases), axes);
}

}  // namespace hone::frontend
