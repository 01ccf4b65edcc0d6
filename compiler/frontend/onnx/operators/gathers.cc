// The operators that read or write at indices.

#include <algorithm>
#include <string>
#include <utility>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// An index that is known to be out of range need not wait for a run. The indices take the extents
// in turn.
absl::Status CheckKnownIndices(NodeWriter& node, const Sizes& extents) {
  if (!node.IsKnown(1)) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(const Ints indices, node.KnownInts(1, "indices"));
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t extent = extents[i % extents.size()].AsInt().value_or(kMaxElements);
    if (indices[i] < -extent || indices[i] >= extent) {
      return InvalidError("the index ", indices[i], " is outside an axis of size ", extent);
    }
  }
  return absl::OkStatus();
}

// Known indices in a fixed axis have been checked. The first or last element needs only an axis
// that is not empty, which reading demands anyway.
absl::StatusOr<std::string> ReadingMode(NodeWriter& node, int64_t axis) {
  if (!node.IsKnown(1)) return "checked";
  HONE_ASSIGN_OR_RETURN(const Ints indices, node.KnownInts(1, "indices"));
  const bool are_ends = std::ranges::all_of(indices, [](int64_t i) { return i == 0 || i == -1; });
  return are_ends || node.input(0).sizes()[axis].IsFixed() ? "fast" : "checked";
}

template <Op kOp>
ValueOr Read(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  HONE_RETURN_IF_ERROR(CheckKnownIndices(node, {node.input(0).sizes()[axis]}));
  // Only the run can fail, since this may be in a loop that takes no step.
  if (node.input(0).sizes()[axis] == 0 && node.input(1).sizes().Product() != 0)
    return node.In(0)
        .Pad(axis, 0, 1)
        .With(kOp, node.In(1).Within(0, 0), {{"axis", axis}, {"mode", "fast"}});
  HONE_ASSIGN_OR_RETURN(const std::string mode, ReadingMode(node, axis));
  return node.In(0).With(kOp, node.In(1), {{"axis", axis}, {"mode", mode}});
}

// `scatter` combines updates with data. The mean counts the element that was there too.
ValueOr Reduced(NodeWriter& node,
                absl::FunctionRef<Term(const Term&, const Term&, const std::string&)> scatter) {
  const std::string reduction = node.String("reduction", "none");
  if (reduction != "mean")
    return scatter(node.In(0), node.In(2), reduction == "none" ? "update" : reduction);
  const DType type = node.input(0).dtype();
  const DType wide = IsFloat(type) ? DType::kFloat64 : DType::kInt64;
  if (!IsFloat(type) && ByteWidth(type) == 8)
    return UnsupportedError("the mean of 64-bit integers");
  const Term sums = scatter(node.In(0).Cast(wide), node.In(2).Cast(wide), "add");
  const auto ones = [&](int index) { return sums.Like(1).BroadcastTo(node.input(index).sizes()); };
  return sums.With(IsFloat(type) ? kDivide : kFloorDivide, scatter(ones(0), ones(2), "add"))
      .Cast(type);
}

ValueOr ScatterElements(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  HONE_RETURN_IF_ERROR(CheckKnownIndices(node, {node.input(0).sizes()[axis]}));
  return Reduced(node, [&](const Term& data, const Term& updates, const std::string& reduction) {
    return node.Of(node.Call(kScatter, {data, node.input(1), updates},
                             {{"axis", axis}, {"reduction", reduction}}));
  });
}

Term FromFront(const Term& index, const Size& extent) {
  return (index < 0).Choose(index + extent, index);
}

// The data's shape with the batch axes and the indexed ones flattened into one, and the places
// there.
struct Rows {
  Sizes shape;
  Term places;
};

absl::StatusOr<Rows> IndexedRows(NodeWriter& node, int64_t batch) {
  const Sizes& shape = node.input(0).sizes();
  const Sizes& indices = node.input(1).sizes();
  HONE_ASSIGN_OR_RETURN(const int64_t depth,
                        FixedSize(indices.empty() ? 1 : indices.back(), "an index"));
  if (batch < 0 || batch >= std::ssize(indices) || batch + depth > std::ssize(shape) ||
      !std::equal(shape.begin(), shape.begin() + batch, indices.begin(), std::not_fn(Differ))) {
    return InvalidError("indices of shape ", ListText(indices), " with batch_dims=", batch,
                        " do not fit data of shape ", ListText(shape));
  }
  const int64_t end = batch + depth;
  HONE_RETURN_IF_ERROR(CheckKnownIndices(node, Sizes(shape.begin() + batch, shape.begin() + end)));
  Sizes batch_shape(shape.begin(), shape.begin() + batch);
  batch_shape.resize(indices.size() - 1, 1);
  Term places = Count(node, batch_shape.Product()).Reshape(batch_shape);
  if (depth == 0) places = places.BroadcastTo(Sizes(indices.begin(), indices.end() - 1));
  for (int64_t i = 0; i < depth; ++i) {
    const Size& extent = shape[batch + i];
    Term index = node.In(1).At(std::ssize(indices) - 1, i).Cast(DType::kInt64);
    if (!node.IsKnown(1) || !extent.IsFixed()) index = index.Within(-extent, extent);
    places = places * extent + FromFront(index, extent);
  }
  Sizes flat(shape.begin() + end, shape.end());
  flat.insert(flat.begin(), shape.Product(0, end));
  return Rows{flat, places};
}

ValueOr GatherND(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Rows rows, IndexedRows(node, node.Int("batch_dims", 0)));
  return node.In(0).Reshape(rows.shape).Take(0, rows.places);
}

ValueOr ScatterND(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Rows rows, IndexedRows(node, 0));
  return Reduced(node, [&](const Term& data, const Term& updates, const std::string& reduction) {
    return ScatterRows(data.Reshape(rows.shape), rows.places, updates, reduction)
        .Reshape(node.input(0).sizes());
  });
}

ValueOr OneHot(NodeWriter& node) {
  const int64_t rank = node.input(0).rank() + 1;
  HONE_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(node.Int("axis", -1), rank));
  HONE_RETURN_IF_ERROR(node.ExpectRank(2, 1));
  HONE_ASSIGN_OR_RETURN(const TypedValue whole_depth, node.In(1).Cast(DType::kInt64));
  node.SetInput(1, whole_depth);
  HONE_ASSIGN_OR_RETURN(const Size depth, node.OneSize(1, "depth"));
  const Term given = node.In(0).Cast(DType::kInt64).Unsqueeze(axis);
  const Term index = node.opset() < 11 ? given : FromFront(given, depth);
  return index.Equals(Count(node, depth).AlongAxis(axis, rank))
      .Choose(node.In(2).At(0, 1), node.In(2).At(0, 0));
}

ValueOr ReverseSequence(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2, kMaxRank));
  const int64_t time = node.Int("time_axis", 0);
  if (node.Int("batch_axis", 1) == time) return InvalidError("its batch_axis is its time_axis");
  const Term step = Count(node, x.sizes()[time]).AlongAxis(time, x.rank());
  const Term length =
      node.In(1).Within(0, x.sizes()[time] + 1, "the length").AlongAxis(1 - time, x.rank());
  return node.In(0).Gather(time,
                           (step < length).Choose(length - 1 - step, step).BroadcastTo(x.sizes()));
}

// Each place of the cache finds the update that falls on it.
ValueOr TensorScatter(NodeWriter& node) {
  const TypedValue& cache = node.input(0);
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-2));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, cache.rank()));
  if (axis == 0) return InvalidError("its axis is the batch");
  const Size& length = cache.sizes()[axis];
  const Size& count = node.input(1).sizes()[axis];
  const bool is_circular = node.String("mode", "linear") == "circular";
  Term starts = node.InOr(2, node.SizeVector({0}));
  if (!is_circular) starts = starts.Within(0, length - count + 1, "the write index");
  Term offset =
      Count(node, length).AlongAxis(axis, cache.rank()) - starts.AlongAxis(0, cache.rank());
  if (is_circular) offset = offset.With(kFloorMod, length);
  const Term is_new = (offset >= 0) & (offset < count);
  return is_new.Choose(node.In(1).Gather(axis, offset.BroadcastTo(cache.sizes())), cache);
}

}  // namespace

std::vector<OnnxOperator> OnnxGathers() {
  const OnnxAttributeRule axis = {"axis", kInt};
  const OnnxAttributeRule reduction = {"reduction", kString, "none add mul min max mean"};
  return {
      {"Gather", Read<kTake>, 2, 2, {axis}},
      {"GatherElements", Read<kGather>, 2, 2, {axis}},
      {"GatherND", GatherND, 2, 2, {{"batch_dims", kInt}}},
      {"OneHot", OneHot, 3, 3, {axis}},
      {"ReverseSequence",
       ReverseSequence,
       2,
       2,
       {{"batch_axis", kInt, "0 1"}, {"time_axis", kInt, "0 1"}}},
      {"Scatter", ScatterElements, 3, 3, {axis}},
      {"ScatterElements", ScatterElements, 3, 3, {axis, reduction}},
      {"ScatterND", ScatterND, 3, 3, {reduction}},
      {"TensorScatter", TensorScatter, 2, 3, {axis, {"mode", kString, "linear circular"}}},
  };
}

}  // namespace hone::frontend
