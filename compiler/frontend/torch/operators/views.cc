// The operators whose results share their input's memory.

#include <algorithm>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Value Itself(AtenCall& call) { return call.self(); }

// For a view that keeps the elements' order.
Term InSameOrder(AtenCall& call, const Term& elements) {
  const DType type = ElementTypeOf(call.self());
  return ElementTypeOf(elements) == type ? elements
                                         : elements.Apply(kReinterpret, {{"dtype", type}});
}

Value Reshape(AtenCall& call) {
  const Term x = call.self();
  if (call.overload() == "dtype") {
    RefuseIf(ByteWidth(x->dtype()) != ByteWidth(call.result_type()), "a type of another width");
    return x.Apply(kReinterpret, {{"dtype", call.result_type()}});
  }
  const Sizes shape = call.Has("other") ? ShapeOf(call.In("other"))
                                        : call.SizeList(call.Has("shape") ? "shape" : "size");
  return x.Reshape(CompletedShape(shape, x->sizes().Product()));
}

Value Flatten(AtenCall& call) {
  return call.Vector().Reshape(
      Merged(ShapeOf(call.Vector()), call.Axis("start_dim", 0), call.Axis("end_dim", -1) + 1));
}

Value Unflatten(AtenCall& call) {
  const int64_t axis = call.Axis("dim");
  const Sizes shape = ShapeOf(call.self());
  return call.self().Reshape(
      Replaced(shape, axis, axis + 1, CompletedShape(call.SizeList("sizes"), shape.at(axis))));
}

// The file says which axes had a size of 1 when it was traced.
Value Squeeze(AtenCall& call) {
  const Sizes given = ShapeOf(call.self());
  if (given.size() == call.result().sizes.size()) return call.self();
  const Ints axes = call.Axes();
  Sizes shape;
  for (int64_t axis = 0; axis < std::ssize(given); ++axis) {
    const bool is_one =
        given[axis] == 1 || given.size() - axes.size() == call.result().sizes.size();
    if (!is_one || std::ranges::count(axes, axis) == 0) shape.push_back(given[axis]);
  }
  return call.self().Reshape(shape);
}

Value Unsqueeze(AtenCall& call) {
  return call.self().Unsqueeze(Must(ResolveAxis(call.Int("dim"), RankOf(call.self()) + 1)));
}

Value AtLeastOfRank(AtenCall& call) {
  RefuseIf(!call[0].IsTensor(), "a list of tensors");
  Term x = call.Vector();
  if (SpatialRank(call) > 1 && RankOf(x) == 1) x = x.Unsqueeze(0);
  return SpatialRank(call) > 2 && RankOf(x) == 2 ? x.Unsqueeze(2) : x;
}

Ints MovedAxes(AtenCall& call, int64_t rank) {
  const Ints sources = Must(ResolveAxes(call.IntList("source"), rank));
  const Ints destinations = Must(ResolveAxes(call.IntList("destination"), rank));
  Ints rest = FirstIntegers(rank);
  std::erase_if(rest, [&](int64_t axis) { return std::ranges::count(sources, axis) != 0; });
  Ints order(rank, -1);
  for (size_t i = 0; i < sources.size(); ++i) order[destinations.at(i)] = sources[i];
  for (size_t next = 0; int64_t& axis : order) {
    if (axis < 0) axis = rest.at(next++);
  }
  return order;
}

Ints AxisOrder(AtenCall& call) {
  const int64_t rank = RankOf(call.self());
  Ints order = FirstIntegers(rank);
  if (rank < 2) return order;
  if (call.op() == "permute") return Must(ResolveAxes(call.IntList("dims"), rank));
  if (call.Has("source")) return MovedAxes(call, rank);
  if (call.op() == "numpy_T") return {order.rbegin(), order.rend()};
  const bool is_named_axis = call.Has("axis0");
  std::swap(order[call.Axis(is_named_axis ? "axis0" : "dim0", -2)],
            order[call.Axis(is_named_axis ? "axis1" : "dim1", -1)]);
  return order;
}

Value Permute(AtenCall& call) { return call.self().Transpose(AxisOrder(call)); }
Term PermuteBack(AtenCall& call, const Term& elements) {
  return elements.Transpose(InversePermutation(AxisOrder(call)));
}

Value Expand(AtenCall& call) {
  const Sizes given = ShapeOf(call.self());
  Sizes shape = call.Has("other") ? ShapeOf(call.In("other")) : call.SizeList("size");
  for (size_t back = 1; back <= given.size(); ++back) {
    if (Size& size = shape.at(shape.size() - back); size == -1) size = given[given.size() - back];
  }
  return call.self().BroadcastTo(shape);
}

Value Slice(AtenCall& call) {
  const Stretch stretch = ReadStretch(call);
  return call.Slice(call.self(), stretch.axis, call.OneSize("start", 0),
                    call.OneSize("end", INT64_MAX), stretch.step);
}

Value Select(AtenCall& call) {
  const int64_t axis = call.Axis("dim");
  return call.self().At(axis, FromStart(call.OneSize("index"), ShapeOf(call.self()).at(axis)));
}

Size NarrowStart(AtenCall& call) {
  const Size start =
      call["start"].IsTensor() ? Must(call.SizesIn(call.In("start"))).at(0) : call.OneSize("start");
  return FromStart(start, ShapeOf(call.self()).at(call.Axis("dim")));
}

Value Narrow(AtenCall& call) {
  return call.self().Part(call.Axis("dim"), NarrowStart(call), call.OneSize("length"));
}
Term ReplaceNarrowed(AtenCall& call, const Term& elements) {
  return ReplacePart(call.self(), call.Axis("dim"), NarrowStart(call), elements);
}

// The file says how many parts there are.
Sizes PartLengths(AtenCall& call, const Size& length) {
  const auto count = static_cast<int64_t>(call.result_count());
  if (call.op() == "unbind") return Sizes(count, 1);
  if (call.Has("sections")) {
    Sizes lengths;
    for (int64_t part = 0; part < count; ++part)
      lengths.push_back(FloorDiv(length + (count - 1 - part), count));
    return lengths;
  }
  if (call[1].kind == Value::Kind::kList) return call.SizeList(call.arguments()[1].first);
  Sizes lengths(count, call.Has("chunks")
                           ? CeilDiv(length, std::max<int64_t>(call.Int("chunks"), 1))
                           : call.OneSize("split_size"));
  if (count > 0) lengths.back() = Min(lengths.back(), length - (count - 1) * lengths.back());
  return lengths;
}

Value Split(AtenCall& call) {
  const int64_t axis = call.Axis("dim", 0);
  const Size length = ShapeOf(call.self()).at(axis);
  std::vector<Term> parts;
  Size first = 0;
  if (call.Has("indices")) {
    Sizes ends = call.SizeList("indices");
    ends.emplace_back(INT64_MAX);
    for (const Size& end : ends)
      parts.push_back(call.Of(call.Slice(call.self(), axis, std::exchange(first, end), end)));
    return parts;
  }
  for (const Size& count : PartLengths(call, length)) {
    parts.push_back(call.op() == "unbind" ? call.self().At(axis, first)
                                          : call.self().Part(axis, first, count));
    first += count;
  }
  if (first != length)
    call.Require(ApplyToNumbers(call, "eq", {first, length}),
                 "the axis does not split as it did when the model was exported");
  return parts;
}

Value Diagonal(AtenCall& call) {
  const bool is_last = call.op() == "linalg_diagonal";
  return DiagonalOf(call.self(), call.Int("offset", 0), call.Int("dim1", is_last ? -2 : 0),
                    call.Int("dim2", is_last ? -1 : 1));
}

Value Unfold(AtenCall& call) {
  const int64_t axis = call.Axis("dimension");
  const Size size = call.OneSize("size");
  const Size step = call.OneSize("step");
  if (RankOf(call.self()) == 0) return call.Vector().Part(0, 0, size);
  const Term starts = Count(call, FloorDiv(ShapeOf(call.self()).at(axis) - size, step) + 1) * step;
  return call.self()
      .Take(axis, starts.Unsqueeze(1) + Count(call, size))
      .MoveAxis(axis + 1, RankOf(call.self()));
}

}  // namespace

std::vector<AtenOperator> Views() {
  using enum AtenOperator::Kind;
  return {
      {"alias detach lift_fresh positive resolve_conj resolve_neg", Itself, "", kView, InSameOrder},
      {"contiguous to type_as", Itself, "other copy", kViewIfItCan, InSameOrder},
      {"view view_as _unsafe_view _reshape_alias", Reshape, "size stride other", kView,
       InSameOrder},
      {"reshape reshape_as", Reshape, "shape other", kViewIfItCan, InSameOrder},
      {"flatten ravel", Flatten, "start_dim end_dim", kViewIfItCan, InSameOrder},
      {"unflatten", Unflatten, "dim sizes", kView, InSameOrder},
      {"squeeze", Squeeze, "dim", kView, InSameOrder},
      {"unsqueeze", Unsqueeze, "dim", kView, InSameOrder},
      {"atleast_1d atleast_2d atleast_3d", AtLeastOfRank, "", kView, InSameOrder},
      {"permute transpose swapaxes swapdims movedim moveaxis t mT numpy_T", Permute,
       "dims dim0 dim1 axis0 axis1 source destination", kView, PermuteBack},
      {"expand expand_as broadcast_to", Expand, "size other implicit", kView},
      {"slice", Slice, "dim start end step", kView, ReplaceStretch},
      {"select", Select, "dim index", kView, ReplaceSelected},
      {"narrow", Narrow, "dim start length", kView, ReplaceNarrowed},
      {"split split_with_sizes chunk tensor_split unbind unsafe_split unsafe_split_with_sizes "
       "unsafe_chunk",
       Split, "split_size split_sizes chunks sections indices dim", kView},
      {"diagonal linalg_diagonal", Diagonal, "offset dim1 dim2", kView},
      {"unfold", Unfold, "dimension size step", kView},
      // Its first argument comes as all the memory that the tensor lies in.
      {"as_strided", [](AtenCall& call) -> Value { return Strided(call, call.self()); },
       "size stride storage_offset", kView},
  };
}

}  // namespace hone::frontend::torch
