#include "compiler/frontend/formulas/layer_parts.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "absl/strings/match.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

// The attributes of the sliding pool that a global or adaptive one amounts to.
absl::StatusOr<Attributes> AsSliding(const Shape& input, const Shape& output) {
  Ints sizes;
  for (size_t axis = 2; axis < input.size(); ++axis) {
    if (input[axis] % output[axis] != 0)
      return UnsupportedError("an adaptive pool has a gradient only if its windows are alike");
    sizes.push_back(input[axis] / output[axis]);
  }
  return Attributes{{"pool_size", sizes},
                    {"strides", sizes},
                    {"dilation", Ints(sizes.size(), 1)},
                    {"padding", Ints(2 * sizes.size())}};
}

ValueOr AverageGradient(NetworkWriter& writer, const Attributes& attributes, const TypedValue& x,
                        TypedValue g) {
  const std::vector<TransposedAxis> axes = AxesBackTo(x.shape(), attributes);
  const Ints sizes = attributes["pool_size"].AsInts();
  const bool with_padding = attributes["count_include_pad"] == true;
  Shape kernel = {x.shape()[1], 1};
  for (size_t k = 0; k < axes.size(); ++k) {
    const auto& [stride, dilation, before, outputs] = axes[k];
    const int64_t length = outputs.value();
    const int64_t end =
        before + length + (with_padding ? attributes["padding"].AsInts()[axes.size() + k] : 0);
    HONE_RETURN_IF_ERROR(CheckTableSize(std::max(g.shape()[2 + k], sizes[k])));
    Array counts(g.dtype(), {g.shape()[2 + k]});
    for (int64_t window = 0; window < counts.size(); ++window) {
      const auto taps_before = [&](int64_t place) {
        return std::clamp<int64_t>((place - window * stride + dilation - 1) / dilation, 0,
                                   sizes[k]);
      };
      counts.SetInt(
          window, std::max<int64_t>(taps_before(end) - taps_before(with_padding ? 0 : before), 1));
    }
    HONE_ASSIGN_OR_RETURN(
        g, writer.Call(kDivide, {g, writer.AlongAxis(writer.Constant(counts), 2 + k, g.rank())}));
    kernel.push_back(sizes[k]);
  }
  HONE_ASSIGN_OR_RETURN(const TypedValue ones, Filled(writer, Type::Tensor(g.dtype(), kernel), 1));
  return TransposedConvolution(writer, g, ones, kernel[0], axes);
}

// Tap by tap. The first that holds its window's maximum takes the gradient.
ValueOr MaximumGradient(NetworkWriter& writer, const Attributes& attributes, const TypedValue& x,
                        const TypedValue& y, const TypedValue& g) {
  const std::vector<TransposedAxis> axes = AxesBackTo(x.shape(), attributes);
  const Ints sizes = attributes["pool_size"].AsInts();
  if (y.shape()[0] * y.shape()[1] == ElementCount(y.shape()) &&
      std::ranges::equal(sizes, std::span(x.shape()).subspan(2)) &&
      attributes["padding"] == Ints(2 * sizes.size())) {
    const ValueOr wins = writer.Cast(writer.Call(kEqual, {x, y}), x.dtype());
    return writer.Call(kMultiply,
                       {wins, writer.Call(kDivide, {g, SumTo(writer, wins, y.shape())})});
  }
  constexpr int64_t kMostTaps = 1024;
  if (ElementCount(sizes) > kMostTaps)
    return UnsupportedError("the gradient of a pool needs windows of at most ", kMostTaps, " taps");
  std::vector<Ints> widths(2, Ints{0, 0});
  std::vector<Ints> crops = widths;
  for (size_t k = 0; k < axes.size(); ++k) {
    const auto& [stride, dilation, before, outputs] = axes[k];
    const int64_t length = outputs.value();
    widths.push_back({before, std::max<int64_t>((y.shape()[2 + k] - 1) * stride +
                                                    (sizes[k] - 1) * dilation + 1 - before - length,
                                                0)});
    crops.push_back({-before, -widths.back()[1]});
  }
  HONE_ASSIGN_OR_RETURN(
      const TypedValue padded,
      writer.Call(kPad, {x, -std::numeric_limits<double>::infinity()}, {{"pad_width", widths}}));
  ValueOr left = g;
  ValueOr sum = Filled(writer, padded.type, 0);
  for (int64_t tap = 0; tap < ElementCount(sizes); ++tap) {
    Ints firsts(axes.size());
    ValueOr seen = padded;
    for (int64_t k = std::ssize(axes) - 1, rest = tap; k >= 0; rest /= sizes[k--]) {
      firsts[k] = rest % sizes[k] * axes[k].dilation;
      seen = writer.Slice(seen, 2 + k, firsts[k],
                          firsts[k] + (y.shape()[2 + k] - 1) * axes[k].stride + 1, axes[k].stride);
    }
    const ValueOr wins = writer.Call(kEqual, {seen, y});
    HONE_ASSIGN_OR_RETURN(TypedValue share, writer.Call(kWhere, {wins, left, 0.0}));
    left = writer.Call(kWhere, {wins, 0.0, left});
    for (size_t k = 0; k < axes.size(); ++k) {
      HONE_ASSIGN_OR_RETURN(
          share, Unslice(writer, share, 2 + k, firsts[k], axes[k].stride, padded.shape()[2 + k]));
    }
    sum = tap == 0 ? share : writer.Call(kAdd, {sum, share});
  }
  return writer.Call(kPad, {sum}, {{"pad_width", crops}});
}

}  // namespace

ValueOr Filled(NetworkWriter& writer, const Type& type, double value) {
  return writer.BroadcastTo(writer.Scalar(type.dtype(), value), type.sizes());
}

ValueOr SumTo(NetworkWriter& writer, const ValueOr& x, const Sizes& shape) {
  if (!x.ok() || x->sizes() == shape) return x;
  Ints axes;
  for (int64_t axis = 0, added = x->rank() - std::ssize(shape); axis < x->rank(); ++axis) {
    if (axis < added || (shape[axis - added] == 1 && x->shape()[axis] != 1)) axes.push_back(axis);
  }
  return writer.Reshape(axes.empty() ? x : writer.Call(kSum, {x}, {{"axis", axes}}), shape);
}

ValueOr Arange(NetworkWriter& writer, const TypedValue& start, const TypedValue& stop,
               const TypedValue& step, DType type) {
  // With integers, the length is size arithmetic, and needs no kernel.
  const bool is_integral =
      IsInteger(start.dtype()) && IsInteger(stop.dtype()) && IsInteger(step.dtype());
  const DType wide = is_integral ? DType::kInt64 : DType::kFloat64;
  const auto scalar = [&](const TypedValue& x) { return writer.Cast(writer.Reshape(x, {}), wide); };
  const ValueOr first = scalar(start);
  const ValueOr stride = scalar(step);
  const ValueOr count = writer.Call(
      kNegative,
      {writer.Call(kFloorDivide, {writer.Call(kSubtract, {first, scalar(stop)}), stride})});
  HONE_ASSIGN_OR_RETURN(const Sizes length, writer.SizesIn(writer.Cast(count, DType::kInt64)));
  const ValueOr steps = writer.Cast(writer.Iota(Max(length[0], 0)), wide);
  return writer.Cast(writer.Call(kAdd, {first, writer.Call(kMultiply, {steps, stride})}), type);
}

ValueOr Unslice(NetworkWriter& writer, const TypedValue& x, int64_t axis, int64_t first,
                int64_t step, int64_t size) {
  const int64_t count = x.shape()[axis];
  if (step < 0) {
    HONE_ASSIGN_OR_RETURN(const TypedValue reversed, writer.Slice(x, axis, -1, -count - 1, -1));
    return Unslice(writer, reversed, axis, first + (count - 1) * step, -step, size);
  }
  if (count == size) return x;
  std::vector<Ints> widths(x.rank(), Ints{0, 0});
  widths[axis] = {first, size - first - count * step};
  return writer.Call(kPad, {SpreadWithZeros(writer, x, axis, step)}, {{"pad_width", widths}});
}

ValueOr DepthToBlocks(NetworkWriter& writer, const TypedValue& x, int64_t block, bool is_dcr) {
  const Sizes& in = x.sizes();
  const Size depth = FloorDiv(in[1], block * block);
  HONE_ASSIGN_OR_RETURN(
      const TypedValue moved,
      is_dcr ? writer.Transpose(writer.Reshape(x, {in[0], block, block, depth, in[2], in[3]}),
                                {0, 3, 4, 1, 5, 2})
             : writer.Transpose(writer.Reshape(x, {in[0], depth, block, block, in[2], in[3]}),
                                {0, 1, 4, 2, 5, 3}));
  return writer.Reshape(moved, {in[0], depth, in[2] * block, in[3] * block});
}

ValueOr BlocksToDepth(NetworkWriter& writer, const TypedValue& x, int64_t block) {
  const Sizes& in = x.sizes();
  const Size height = FloorDiv(in[2], block);
  const Size width = FloorDiv(in[3], block);
  HONE_ASSIGN_OR_RETURN(const TypedValue blocks,
                        writer.Reshape(x, {in[0], in[1], height, block, width, block}));
  return writer.Reshape(writer.Transpose(blocks, {0, 3, 5, 1, 2, 4}),
                        {in[0], in[1] * block * block, height, width});
}

Ints InversePermutation(const Ints& axes) {
  Ints inverse(axes.size());
  for (int64_t i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  return inverse;
}

absl::StatusOr<Ints> StandardOrder(const Attribute& layout, std::string_view leading,
                                   int64_t rank) {
  if (rank < 3 || rank > 5)
    return InvalidError("it takes tensors of 3 to 5 dimensions, not ", rank);
  if (layout.IsNone() || layout == "") return FirstIntegers(rank);
  const std::string standard = absl::StrCat(leading, std::string_view("DHW").substr(5 - rank));
  const auto* name = layout.As<std::string>();
  if (name == nullptr || !std::ranges::is_permutation(*name, standard)) {
    return UnsupportedError("a layout must be an order of the letters ", standard, ", not ",
                            ToString(layout));
  }
  Ints order;
  for (const char letter : standard) order.push_back(static_cast<int64_t>(name->find(letter)));
  return order;
}

std::vector<TransposedAxis> AxesBackTo(const Shape& input, const Attributes& attributes) {
  std::vector<TransposedAxis> axes;
  for (size_t k = 0; k + 2 < input.size(); ++k) {
    axes.push_back({attributes["strides"].AsInts()[k], attributes["dilation"].AsInts()[k],
                    attributes["padding"].AsInts()[k], input[2 + k]});
  }
  return axes;
}

ValueOr PoolGradient(NetworkWriter& writer, const CallNode& pool, const TypedValue& x,
                     const TypedValue& gradient) {
  if (x.type.HasOpenSize() || gradient.type.HasOpenSize())
    return UnsupportedError("its operands' sizes must be fixed");
  HONE_ASSIGN_OR_RETURN(const Ints order, StandardOrder(pool.attributes["layout"], "NC", x.rank()));
  HONE_ASSIGN_OR_RETURN(const TypedValue data, writer.Transpose(x, order));
  HONE_ASSIGN_OR_RETURN(const TypedValue g, writer.Transpose(gradient, order));
  HONE_ASSIGN_OR_RETURN(const TypedValue y,
                        writer.Transpose(writer.Call(pool.op, {x}, pool.attributes), order));
  HONE_ASSIGN_OR_RETURN(const Attributes attributes, pool.attributes["pool_size"].IsNone()
                                                         ? AsSliding(data.shape(), g.shape())
                                                         : pool.attributes);
  const bool is_average = absl::StrContains(OpName(pool.op), "avg");
  return writer.Transpose(is_average ? AverageGradient(writer, attributes, data, g)
                                     : MaximumGradient(writer, attributes, data, y, g),
                          InversePermutation(order));
}

}  // namespace hone::frontend
