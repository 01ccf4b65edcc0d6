// The operators that read at indices.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone {
namespace {

using enum OnnxAttributeRule::Kind;

// Compiled code clamps an index that is out of range, so catch here those that are known. The
// indices take the extents in turn.
absl::Status CheckKnownIndices(NodeWriter& node, const Shape& extents) {
  if (!node.IsKnown(1)) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(const Ints indices, node.KnownInts(1, "indices"));
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t extent = extents[i % extents.size()];
    if (indices[i] < -extent || indices[i] >= extent) {
      return InvalidError("the index ", indices[i], " is outside an axis of size ", extent);
    }
  }
  return absl::OkStatus();
}

ValueOr GatherAlongAxis(NodeWriter& node, Op op, Attributes attributes) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  HONE_RETURN_IF_ERROR(CheckKnownIndices(node, {node.input(0).shape()[axis]}));
  attributes.Set("axis", axis);
  return node.Call(op, {node.input(0), node.input(1)}, std::move(attributes));
}

ValueOr Gather(NodeWriter& node) { return GatherAlongAxis(node, Op::kTake, {{"mode", "fast"}}); }

ValueOr GatherElements(NodeWriter& node) { return GatherAlongAxis(node, Op::kGather, {}); }

// Flattens the batch axes and the indexed ones into one, and takes rows of that.
ValueOr GatherND(NodeWriter& node) {
  const TypedValue& data = node.input(0);
  const TypedValue& indices = node.input(1);
  const Shape& shape = data.shape();
  const int64_t batch = node.Int("batch_dims", 0);
  const int64_t depth = indices.rank() > 0 ? indices.shape().back() : 0;
  if (batch < 0 || batch >= indices.rank() || depth < 1 || batch + depth > data.rank() ||
      !std::equal(shape.begin(), shape.begin() + batch, indices.shape().begin())) {
    return InvalidError("indices of shape ", ListText(indices.shape()), " with batch_dims=", batch,
                        " do not fit data of shape ", ListText(shape));
  }
  const int64_t end = batch + depth;
  HONE_RETURN_IF_ERROR(CheckKnownIndices(node, {shape.begin() + batch, shape.begin() + end}));

  Shape row_shape(indices.shape().begin(), indices.shape().end() - 1);
  Shape batch_shape(shape.begin(), shape.begin() + batch);
  batch_shape.resize(row_shape.size(), 1);
  ValueOr rows = node.Reshape(node.Iota(ElementCount(batch_shape)), batch_shape);
  for (int64_t i = 0; i < depth; ++i) {
    const auto extent = static_cast<double>(shape[batch + i]);
    const ValueOr index =
        node.Reshape(node.Slice(indices, indices.rank() - 1, i, i + 1), row_shape);
    const ValueOr from_front = node.Call(Op::kWhere, {node.Call(Op::kLess, {index, 0.0}),
                                                      node.Call(Op::kAdd, {index, extent}), index});
    rows = node.Call(Op::kAdd, {node.Call(Op::kMultiply, {rows, extent}), from_front});
  }
  Shape flat(shape.begin() + end - 1, shape.end());
  flat.front() = ExtentProduct(shape, 0, end);
  return node.Call(Op::kTake, {node.Reshape(data, flat), rows}, {{"axis", 0}, {"mode", "clip"}});
}

}  // namespace

std::vector<OnnxOperator> OnnxGathers() {
  return {
      {"Gather", Gather, 2, 2, {{"axis", kInt}}},
      {"GatherElements", GatherElements, 2, 2, {{"axis", kInt}}},
      {"GatherND", GatherND, 2, 2, {{"batch_dims", kInt}}},
  };
}

}  // namespace hone
