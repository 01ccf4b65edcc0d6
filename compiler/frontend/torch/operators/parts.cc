#include "compiler/frontend/torch/operators/parts.h"

#include <algorithm>
#include <cmath>

#include "compiler/frontend/formulas/formulas.h"

namespace hone::frontend::torch {

Sizes Merged(const Sizes& shape, int64_t first, int64_t end) {
  Expect(first >= 0 && first <= end && end <= std::ssize(shape), "its axes do not suit a rank of ",
         shape.size());
  return Replaced(shape, first, end, {shape.Product(first, end)});
}

Sizes Replaced(Sizes shape, int64_t first, int64_t end, const Sizes& sizes) {
  Expect(first >= 0 && first <= end && end <= std::ssize(shape), "its axes do not suit a rank of ",
         shape.size());
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + end), sizes.begin(), sizes.end());
  return shape;
}

Sizes BroadcastShape(const std::vector<Term>& tensors) {
  Sizes shape;
  for (const Term& tensor : tensors) {
    const Sizes own = ShapeOf(tensor);
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    for (int64_t back = 1; back <= std::ssize(own); ++back)
      shape.end()[-back] = Size::Broadcast(shape.end()[-back], own.end()[-back]);
  }
  return shape;
}

Term Swapped(const Term& x, int64_t first, int64_t second) {
  Ints order = FirstIntegers(RankOf(x));
  if (order.size() < 2) return x;
  std::swap(order[Must(ResolveAxis(first, RankOf(x)))],
            order[Must(ResolveAxis(second, RankOf(x)))]);
  return x.Transpose(order);
}

Term DiagonalOf(const Term& x, int64_t offset, int64_t first, int64_t second) {
  const int64_t rank = RankOf(x);
  const Ints pair = Must(ResolveAxes({first, second}, rank));
  Ints order = FirstIntegers(rank);
  std::erase_if(order, [&](int64_t axis) { return axis == pair[0] || axis == pair[1]; });
  order.insert(order.end(), pair.begin(), pair.end());
  const Term matrices = x.Transpose(order);
  const Size rows = x->sizes()[pair[0]];
  const Size columns = x->sizes()[pair[1]];
  const Size length =
      Max(offset >= 0 ? Min(rows, columns - offset) : Min(rows + offset, columns), 0);
  const Term places =
      Count(x.writer(), length) * (columns + 1) + (offset >= 0 ? offset : -offset * columns);
  return matrices.Reshape(Merged(ShapeOf(matrices), rank - 2, rank)).Take(rank - 2, places);
}

Stretch ReadStretch(AtenCall& call) {
  const int64_t axis = call.Axis("dim", 0);
  Size length = ShapeOf(call.self()).at(axis);
  const auto inside = [&](const Size& place) {
    if (place.IsAtLeast(kMaxElements)) return length;
    return place.IsAtMost(-kMaxElements) ? 0 : Min(Max(FromStart(place, length), 0), length);
  };
  const Size first = inside(call.OneSize("start", 0));
  const Size step = call.OneSize("step", 1);
  Expect(!step.IsAtMost(0), "its step must be positive");
  return {axis, first, Max(inside(call.OneSize("end", kMaxElements)), first), step};
}

Term ReplaceStretch(AtenCall& call, const Term& elements) {
  const Stretch stretch = ReadStretch(call);
  const Term base = call.self();
  if (stretch.step == 1) return ReplacePart(base, stretch.axis, stretch.first, elements);
  return ScatterView(base, elements, [&](const Term& x) {
    return call.Of(call.Slice(x, stretch.axis, stretch.first, stretch.end, stretch.step));
  });
}

Term ReplaceSelected(AtenCall& call, const Term& elements) {
  const int64_t axis = call.Axis("dim");
  const Size place = FromStart(call.OneSize("index"), ShapeOf(call.self()).at(axis));
  return ReplacePart(call.self(), axis, place, elements.Unsqueeze(axis));
}

Term Strided(AtenCall& call, const Term& memory) {
  const Sizes shape = call.SizeList("size");
  const Sizes strides = call.SizeList("stride");
  const std::optional<int64_t> own_offset = call.result().offset.fixed();
  RefuseIf(!call.Has("storage_offset") && !own_offset, "an offset that varies");
  Term places = call.Of(call.SizeScalar(DType::kInt64, call.OneSize("storage_offset", own_offset)));
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    places =
        places + (Count(call, shape[axis]) * strides.at(axis)).AlongAxis(axis, std::ssize(shape));
  return memory.LookUp(0, places, "the place in memory");
}

Term VectorNorm(const Term& x, double order, const Ints& axes, bool keeps_axes) {
  const auto sum = [&](const Term& terms) { return terms.Reduce(Op::kSum, axes, keeps_axes); };
  if (order == 2) return sum(x * x).Apply(Op::kSqrt);
  if (order == 0) return sum(x.With(Op::kNotEqual, 0).Cast(ElementTypeOf(x)));
  const Term sizes = x.Apply(Op::kAbs);
  if (std::isinf(order)) return sizes.Reduce(order > 0 ? Op::kMax : Op::kMin, axes, keeps_axes);
  return order == 1 ? sum(sizes) : sum(sizes.With(Op::kPower, order)).With(Op::kPower, 1 / order);
}

Term Linear(AtenCall& call, const Term& x, const Value& weight, const Value& bias) {
  const Term matrix = Converted(call, weight, call.work_type());
  if (RankOf(matrix) == 1) return (x * matrix).Reduce(Op::kSum, {-1});
  const Term data = x.Cast(call.work_type());
  const Term product = RankOf(x) == 1 ? data.Unsqueeze(0).With(Op::kDense, matrix).At(0, 0)
                                      : data.With(Op::kDense, matrix);
  return bias.IsNone() ? product : product + Converted(call, bias, call.work_type());
}

Term LayerNormalized(AtenCall& call, const Term& x, const Value& weight, const Value& bias,
                     double epsilon) {
  const Sizes row = {ShapeOf(x).at(RankOf(x) - 1)};
  const auto vector = [&](const Value& given) {
    return given.IsNone() ? call.Filled(row, 0)
                          : Converted(call, given, call.work_type()).Flatten();
  };
  return call.Of(
      call.Call(Op::kLayerNorm, {x.Cast(call.work_type()), vector(weight), vector(bias)},
                {{"epsilon", epsilon}, {"scale", !weight.IsNone()}, {"center", !bias.IsNone()}}));
}

Term WithBatch(const Term& image, int64_t spatial_rank) {
  Expect(RankOf(image) == spatial_rank + 1 || RankOf(image) == spatial_rank + 2,
         "its input has rank ", RankOf(image));
  return RankOf(image) == spatial_rank + 1 ? image.Unsqueeze(0) : image;
}

Term BatchAsIn(const Term& image, const Term& result) {
  return RankOf(result) > RankOf(image) ? result.At(0, 0) : result;
}

int64_t SpatialRank(const AtenCall& call) {
  return call.op().at(call.op().find_first_of("123")) - '0';
}

SlidingWindow ReadWindow(const AtenCall& call, const Sizes& shape, const Ints& kernel,
                         const Ints& usual_strides) {
  const int64_t rank = std::ssize(kernel);
  SlidingWindow window = {.input = Replaced(shape, 0, std::ssize(shape) - rank, {}),
                          .kernel = kernel,
                          .strides = call.ForEachAxis("stride", rank, usual_strides),
                          .dilations = call.ForEachAxis("dilation", rank, Ints{1})};
  const bool is_named = call["padding"].kind == Value::Kind::kText;
  const Ints padding = is_named ? Ints(rank, 0) : call.ForEachAxis("padding", rank, Ints{0});
  for (int side = 0; side < 2; ++side)
    window.pads.insert(window.pads.end(), padding.begin(), padding.end());
  Must(window.Check());
  if (call.Text("padding") == "same") window.PadToKeepSize();
  return window;
}

}  // namespace hone::frontend::torch
