#include "compiler/frontend/formulas/transposed_convolution.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

// Where the stride divides the taps, output q * stride + p reads only taps p, p + stride and so on.
// Each phase p is then a small convolution: the phases run as extra output channels, and are
// interleaved. Any other axis has one phase, and zeros go between its inputs. Zero weights would be
// cheaper, but would turn an infinite input into NaNs in outputs that it does not reach.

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
  constexpr std::array<Op, 3> kOps = {Op::kConv1d, Op::kConv2d, Op::kConv3d};
  const int64_t rank = std::ssize(axes);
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
      writer.Call(kOps[rank - 1], {spread, PhaseWeights(writer, weights, groups, phases)},
                  {{"dilation", dilations}, {"padding", padding}, {"groups", groups}}));
  HONE_ASSIGN_OR_RETURN(y, Interleave(writer, y, groups, weights.shape()[1], phases));

  // Outputs that no tap reaches are zeros.
  const std::vector<Sizes> none(y.rank(), Sizes{0, 0});
  std::vector<Sizes> widths = none;
  for (int64_t k = 0; k < rank; ++k)
    widths[2 + k][1] = Max(axes[k].first + axes[k].outputs - y.sizes()[2 + k], 0);
  ValueOr result = widths == none ? y : writer.Call(Op::kPad, {y, 0.0}, {{"pad_width", widths}});
  for (int64_t k = 0; k < rank; ++k)
    result = writer.Slice(result, 2 + k, axes[k].first, axes[k].first + axes[k].outputs);
  return result;
}

}  // namespace hone::frontend
