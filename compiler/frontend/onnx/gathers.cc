// The operators that read or write at indices.

#include <string>
#include <utility>

#include "compiler/frontend/formulas.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// Compiled code clamps an index that is out of range, so catch here those that are known. The
// indices take the extents in turn.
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

ValueOr AlongAxis(NodeWriter& node, Op op, Attributes attributes) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  HONE_RETURN_IF_ERROR(CheckKnownIndices(node, {node.input(0).sizes()[axis]}));
  attributes.Set("axis", axis);
  std::vector<NetworkWriter::Operand> operands;
  for (int i = 0; i < node.input_count(); ++i) operands.emplace_back(node.input(i));
  return node.Call(op, operands, std::move(attributes));
}

std::string Reduction(const NodeWriter& node) {
  const std::string name = node.String("reduction", "none");
  return name == "none" ? "update" : name;
}

ValueOr Gather(NodeWriter& node) { return AlongAxis(node, kTake, {{"mode", "fast"}}); }

ValueOr GatherElements(NodeWriter& node) { return AlongAxis(node, kGather, {}); }

ValueOr ScatterElements(NodeWriter& node) {
  return AlongAxis(node, kScatter, {{"reduction", Reduction(node)}});
}

Term FromFront(const Term& index, const Size& extent) {
  return (index < 0).Choose(index + extent, index);
}

// The data, with the batch axes and the indexed ones flattened into one, and the places there.
struct Rows {
  Term data;
  Term places;
};

absl::StatusOr<Rows> IndexedRows(NodeWriter& node, int64_t batch) {
  const Sizes& shape = node.input(0).sizes();
  const Sizes& indices = node.input(1).sizes();
  HONE_ASSIGN_OR_RETURN(const int64_t depth,
                        FixedSize(indices.empty() ? 0 : indices.back(), "an index"));
  if (batch < 0 || batch >= std::ssize(indices) || depth < 1 || batch + depth > std::ssize(shape) ||
      !std::equal(shape.begin(), shape.begin() + batch, indices.begin(), std::not_fn(Differ))) {
    return InvalidError("indices of shape ", ListText(indices), " with batch_dims=", batch,
                        " do not fit data of shape ", ListText(shape));
  }
  const int64_t end = batch + depth;
  HONE_RETURN_IF_ERROR(CheckKnownIndices(node, Sizes(shape.begin() + batch, shape.begin() + end)));
  Sizes batch_shape(shape.begin(), shape.begin() + batch);
  batch_shape.resize(indices.size() - 1, 1);
  Term places = Count(node, batch_shape.Product()).Reshape(batch_shape);
  for (int64_t i = 0; i < depth; ++i) {
    const Term index = node.In(1).At(std::ssize(indices) - 1, i).Cast(DType::kInt64);
    places = places * shape[batch + i] + FromFront(index, shape[batch + i]);
  }
  Sizes flat(shape.begin() + end - 1, shape.end());
  flat.front() = shape.Product(0, end);
  return Rows{node.In(0).Reshape(flat), places};
}

ValueOr GatherND(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Rows rows, IndexedRows(node, node.Int("batch_dims", 0)));
  return rows.data.Take(0, rows.places);
}

ValueOr ScatterND(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Rows rows, IndexedRows(node, 0));
  return ScatterRows(rows.data, rows.places, node.In(2), Reduction(node))
      .Reshape(node.input(0).sizes());
}

ValueOr OneHot(NodeWriter& node) {
  const int64_t rank = node.input(0).rank() + 1;
  HONE_ASSIGN_OR_RETURN(const int64_t axis, ResolveOnnxAxis(node.Int("axis", -1), rank));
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
  const Term length = node.In(1).AlongAxis(1 - time, x.rank());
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
  const Term starts = node.InOr(2, node.SizeVector({0})).AlongAxis(0, cache.rank());
  Term offset = Count(node, length).AlongAxis(axis, cache.rank()) - starts;
  if (node.String("mode", "linear") == "circular") offset = offset.With(kFloorMod, length);
  const Term is_new = (offset >= 0) & (offset < node.input(1).sizes()[axis]);
  return is_new.Choose(node.In(1).Gather(axis, offset.BroadcastTo(cache.sizes())), cache);
}

}  // namespace

std::vector<OnnxOperator> OnnxGathers() {
  const OnnxAttributeRule axis = {"axis", kInt};
  const OnnxAttributeRule reduction = {"reduction", kString, "none add mul min max"};
  return {
      {"Gather", Gather, 2, 2, {axis}},
      {"GatherElements", GatherElements, 2, 2, {axis}},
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

}  // namespace hone
