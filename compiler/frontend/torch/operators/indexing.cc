// The operators that read or write at indices. Only some let a negative one count from the end.

#include <algorithm>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Term Wrapped(const Term& index, const Size& length) {
  const Term checked = index.Cast(DType::kInt64).Within(-length, length);
  return (checked < 0).Choose(checked + length, checked);
}

Term ScatterAlong(const Term& data, int64_t axis, const Term& places, const Term& updates,
                  const std::string& reduction = "update") {
  const DType type =
      ElementTypeOf(data) == DType::kBool && reduction != "update" ? DType::kInt32 : data->dtype();
  return {data.writer(),
          data.writer().Call(kScatter, {data.Cast(type), places, updates.Cast(type)},
                             {{"axis", axis}, {"mode", "fast"}, {"reduction", reduction}})};
}

// NumPy's advanced indexing, as places along one axis of the tensor in another shape.
struct Indexed {
  Ints order;    // Brings the indexed axes together.
  Sizes merged;  // Then they are one.
  int64_t axis;
  Term places;
};

Indexed ReadIndices(AtenCall& call) {
  const Sizes shape = ShapeOf(call.self());
  Ints axes;
  std::vector<Term> indices;
  for (int64_t axis = 0; const Value& item : call["indices"].items) {
    if (item.IsNone()) {
      ++axis;
    } else if (const Term index = call.In(item);
               index->dtype() == DType::kBool || index->dtype() == DType::kUInt8) {
      const Term coordinates = CoordinatesOf(PlacesOfNonZero(index), index->sizes(), 0);
      for (int64_t k = 0; k < index->rank(); ++k) indices.push_back(coordinates.At(0, k));
      for (int64_t k = 0; k < index->rank(); ++k) axes.push_back(axis++);
    } else {
      indices.push_back(Wrapped(index, shape.at(axis)));
      axes.push_back(axis++);
    }
  }
  Term places = indices.at(0);
  for (size_t i = 1; i < axes.size(); ++i) places = places * shape.at(axes[i]) + indices[i];
  // They stay where they are if they are neighbours, and otherwise go first.
  const int64_t first = axes.back() - axes[0] < std::ssize(axes) ? axes[0] : 0;
  Ints order = FirstIntegers(std::ssize(shape));
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) != 0; });
  Expect(order.size() + axes.size() == shape.size(), "it has too many indices");
  order.insert(order.begin() + first, axes.begin(), axes.end());
  Sizes arranged;
  for (const int64_t axis : order) arranged.push_back(shape[axis]);
  return {order, Merged(arranged, first, first + std::ssize(axes)), first, places};
}

Value Index(AtenCall& call) {
  const auto [order, merged, axis, places] = ReadIndices(call);
  return call.self().Transpose(order).Reshape(merged).Take(axis, places);
}

Value IndexPut(AtenCall& call) {
  const Term x = call.self();
  Term values = Converted(call, call["values"], x->dtype());
  const std::vector<Value>& items = call["indices"].items;
  // One value under a mask needs no list of places, whose length would vary.
  if (items.size() == 1 && call.In(items[0])->dtype() == DType::kBool &&
      ShapeOf(values).Product() == 1 && !call.Flag("accumulate")) {
    Sizes shape = call.In(items[0])->sizes();
    shape.resize(x->rank(), 1);
    return call.In(items[0]).Reshape(shape).Choose(values.Reshape({}), x);
  }
  const auto [order, merged, axis, places] = ReadIndices(call);
  const Sizes read = Replaced(merged, axis, axis + 1, ShapeOf(places));
  while (RankOf(values) > std::ssize(read)) values = values.At(0, 0);
  const Sizes flat = Merged(read, axis, axis + RankOf(places));
  const Term arranged = x.Transpose(order);
  return ScatterAlong(arranged.Reshape(merged), axis,
                      places.AlongAxis(axis, std::ssize(flat)).BroadcastTo(flat),
                      values.BroadcastTo(read).Reshape(flat),
                      call.Flag("accumulate") ? "add" : "update")
      .Reshape(ShapeOf(arranged))
      .Transpose(InversePermutation(order));
}

Term WithAxis(const Term& x) { return RankOf(x) == 0 ? x.Unsqueeze(0) : x; }

Value Gather(AtenCall& call) {
  const int64_t axis = call.Axis("dim");
  const Term index = WithAxis(call.In("index"));
  if (ShapeOf(index).Product() == 0) return call.Filled(ShapeOf(index), 0);
  return call.Vector()
      .Gather(axis, index.Within(0, ShapeOf(call.Vector())[axis]))
      .Reshape(ShapeOf(call.In("index")));
}

Value TakeAlong(AtenCall& call) {
  const Term index = call.In(call[1]);
  if (!call.Has("dim")) {
    const Term places = Wrapped(index, ShapeOf(call.self()).Product());
    return call.self().Flatten().Take(0, call.op() == "take" ? places : places.Flatten());
  }
  const int64_t axis = call.Axis("dim");
  const Sizes shape = BroadcastShape({call.self(), index});
  const auto spread = [&](const Term& x) {
    return x.BroadcastTo(Replaced(shape, axis, axis + 1, {ShapeOf(x).at(axis)}));
  };
  return spread(call.self()).Gather(axis, spread(Wrapped(index, ShapeOf(call.self()).at(axis))));
}

// With "mean", or without its own elements, it needs to know how many updates each place gets.
Term Reduced(AtenCall& call, int64_t axis, const Term& places, const Term& updates,
             std::string reduction) {
  if (reduction == "sum") reduction = "add";
  if (reduction == "prod" || reduction == "multiply") reduction = "mul";
  if (reduction == "amax" || reduction == "amin") reduction.erase(0, 1);
  const bool has_own = call.Flag("include_self", true);
  const Term x = call.Vector();
  const Term start =
      has_own
          ? x
          : ScatterAlong(x, axis, places,
                         reduction == "min" || reduction == "max"
                             ? updates
                             : x.Like(reduction == "mul" ? 1 : 0).BroadcastTo(ShapeOf(updates)));
  if (reduction != "mean") return ScatterAlong(start, axis, places, updates, reduction);
  const Term counts = ScatterAlong(x.Like(has_own ? 1 : 0).BroadcastTo(x->sizes()), axis, places,
                                   x.Like(1).BroadcastTo(ShapeOf(updates)), "add");
  return ScatterAlong(start, axis, places, updates, "add")
      .With(IsFloat(x->dtype()) ? kDivide : kFloorDivide, counts.With(kMaximum, 1));
}

Value Scatter(AtenCall& call) {
  const int64_t axis = call.Axis("dim");
  const Term x = call.Vector();
  const Term places = WithAxis(call.In("index")).Within(0, ShapeOf(x)[axis]);
  const Sizes shape = ShapeOf(places);
  if (shape.Product() == 0) return x;
  Term updates = call.Has("src") ? WithAxis(call.In("src"))
                                 : Converted(call, call["value"], x->dtype()).BroadcastTo(shape);
  Expect(RankOf(updates) == std::ssize(shape), "its source and its index differ in rank");
  for (int64_t k = 0; k < std::ssize(shape); ++k) updates = updates.Part(k, 0, shape[k]);
  return Reduced(call, axis, places, updates,
                 call.Text("reduce", call.op() == "scatter_add" ? "add" : "update"));
}

Value ScatterSlices(AtenCall& call) {
  const int64_t axis = call.Axis("dim");
  const Term x = call.Vector();
  const Term index = call.In("index").Flatten();
  const Sizes shape = Replaced(ShapeOf(x), axis, axis + 1, ShapeOf(index));
  const Term places = call.op() == "index_fill" ? Wrapped(index, x->sizes()[axis])
                                                : index.Within(0, x->sizes()[axis]);
  Term updates =
      Converted(call, call[call.Has("value") ? "value" : "source"], x->dtype()).BroadcastTo(shape);
  if (call.Has("alpha")) updates = updates.Cast(call.work_type()) * call.Operand("alpha");
  return Reduced(call, axis, places.AlongAxis(axis, x->rank()).BroadcastTo(shape), updates,
                 call.Text("reduce", call.op() == "index_add" ? "add" : "update"));
}

Value MaskedScatter(AtenCall& call) {
  const Sizes shape = BroadcastShape({call.self(), call.In("mask")});
  const Term mask = call.In("mask").BroadcastTo(shape);
  const Term source = call.In("source").Flatten();
  const Term taken = RunningSum(mask.Flatten().Cast(DType::kInt64), 0, false, false)
                         .Within(0, ShapeOf(source)[0] + 1, "the count of places");
  return mask.Choose(source.Pad(0, 1, 0).Take(0, taken).Reshape(shape), call.self());
}

Value MaskedSelect(AtenCall& call) {
  const Sizes shape = BroadcastShape({call.self(), call.In("mask")});
  return call.self().BroadcastTo(shape).Flatten().Take(
      0, PlacesOfNonZero(call.In("mask").BroadcastTo(shape)));
}

Value OneHot(AtenCall& call) {
  const Term x = call.self();
  const Size given = call.OneSize("num_classes", -1);
  const Size classes = given == -1 ? Max(Must(call.SizesIn(x.Apply(kMax)))[0], 0) + 1 : given;
  return x.Within(0, classes, "the class").Unsqueeze(x->rank()).Equals(Count(call, classes));
}

Value EmbeddingBag(AtenCall& call) {
  constexpr int64_t kMeanMode = 1;
  constexpr int64_t kMaxMode = 2;
  const Term indices = call.In("indices").Flatten();
  const Term offsets = call.In("offsets").Cast(DType::kInt64);
  const Size count = ShapeOf(indices)[0];
  const Sizes shape = {ShapeOf(offsets).at(0) - (call.Flag("include_last_offset") ? 1 : 0),
                       ShapeOf(call.self()).at(1)};
  const Term starts =
      ScatterRows(offsets.Like(0).BroadcastTo({count}), offsets.Within(0, count + 1, "the offset"),
                  offsets.Like(1).BroadcastTo(ShapeOf(offsets)), "add");
  Term bags = RunningSum(starts, 0, false, false) - 1;
  const int64_t padding = call.Int("padding_idx", -1);
  if (padding >= 0) bags = indices.Equals(padding).Choose(shape[0], bags);  // Which is nowhere.
  Term rows = call.self().LookUp(0, indices);
  if (call.Has("per_sample_weights")) rows = rows * call.In("per_sample_weights").AlongAxis(0, 2);
  const Term sizes =
      ScatterRows(call.Filled({shape[0], 1}, 0), bags, call.Filled({count, 1}, 1), "add");
  const int64_t mode = call.Int("mode", 0);
  if (mode == kMaxMode)
    return sizes.Equals(0).Choose(0, ScatterRows(call.Filled(shape, -HUGE_VAL), bags, rows, "max"));
  const Term sums = ScatterRows(call.Filled(shape, 0), bags, rows, "add");
  return mode == kMeanMode ? sums / sizes.With(kMaximum, 1) : sums;
}

}  // namespace

std::vector<AtenOperator> Indexing() {
  using enum AtenOperator::Kind;
  return {
      {"embedding",
       [](AtenCall& call) -> Value { return call.self().LookUp(0, call.In("indices")); },
       "indices padding_idx scale_grad_by_freq sparse", kMoves},
      {"embedding_bag _embedding_bag _embedding_bag_forward_only", EmbeddingBag,
       "indices offsets scale_grad_by_freq mode sparse per_sample_weights include_last_offset "
       "padding_idx"},
      {"index _unsafe_index", Index, "indices", kMoves},
      {"index_select",
       [](AtenCall& call) -> Value {
         return call.Vector().LookUp(call.Axis("dim"), call.In("index").Flatten());
       },
       "dim index", kMoves},
      {"gather", Gather, "dim index sparse_grad", kMoves},
      {"take take_along_dim", TakeAlong, "index indices dim", kMoves},
      {"index_put _unsafe_index_put _index_put_impl", IndexPut, "indices values accumulate unsafe",
       kMoves},
      {"scatter scatter_add scatter_reduce", Scatter, "dim index src value reduce include_self"},
      {"index_add index_copy index_fill index_reduce", ScatterSlices,
       "dim index source value alpha reduce include_self", kExact},
      {"masked_scatter", MaskedScatter, "mask source", kMoves},
      {"masked_select", MaskedSelect, "mask", kMoves},
      {"nonzero argwhere",
       [](AtenCall& call) -> Value {
         return CoordinatesOf(PlacesOfNonZero(call.self()), ShapeOf(call.self()));
       }},
      {"one_hot", OneHot, "num_classes"},
  };
}

}  // namespace hone::frontend::torch
