// The operators whose results depend only on attributes and shapes.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <vector>

#include "absl/numeric/int128.h"
#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/graph/type.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone {
namespace {

using enum OnnxAttributeRule::Kind;

TypedValue IntVector(NodeWriter& node, const Ints& values) {
  return node.Constant(Array::FromInts(DType::kInt64, {std::ssize(values)}, values));
}

TypedValue IntScalar(NodeWriter& node, int64_t value) {
  return node.Constant(Array::FromInts(DType::kInt64, {}, {&value, 1}));
}

ValueOr Constant(NodeWriter& node) {
  if (const auto* value = node.Find<int64_t>("value_int")) return IntScalar(node, *value);
  if (const auto* values = node.Find<Ints>("value_ints")) return IntVector(node, *values);
  if (const auto* value = node.Find<double>("value_float"))
    return node.Scalar(DType::kFloat32, *value);
  if (const auto* values = node.Find<std::vector<double>>("value_floats")) {
    return node.Constant(Array::FromFloats(DType::kFloat32, {std::ssize(*values)}, *values));
  }
  const auto* tensor = node.Find<OnnxTensor>("value");
  if (tensor == nullptr) return InvalidError("it has no value");
  HONE_RETURN_IF_ERROR(tensor->status());
  return node.Constant(**tensor);
}

ValueOr ConstantOfShape(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Shape shape, node.KnownInts(0, "shape"));
  const auto* given = node.Find<OnnxTensor>("value");
  HONE_ASSIGN_OR_RETURN(const Array value, given != nullptr ? *given : Array(DType::kFloat32, {}));
  if (value.size() != 1) return InvalidError("its value must have one element");
  return node.BroadcastTo(node.Constant(value.Reshaped({})), shape);
}

ValueOr ShapeOf(NodeWriter& node) {
  const Shape& shape = node.input(0).shape();
  const int64_t rank = node.input(0).rank();
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(node.Int("start", 0));
  const int64_t end = std::max(start, clamped(node.Int("end", rank)));
  return IntVector(node, {shape.begin() + start, shape.begin() + end});
}

ValueOr SizeOf(NodeWriter& node) { return IntScalar(node, ElementCount(node.input(0).shape())); }

// ceil((limit - start) / delta), within [0, kMaxElements].
int64_t RangeLength(const Array& start, const Array& limit, const Array& delta) {
  if (IsFloat(start.type())) {
    double length = (limit.GetFloat(0) - start.GetFloat(0)) / delta.GetFloat(0);
    length = length > 0 ? std::ceil(length) : 0;
    return static_cast<int64_t>(std::min(length, static_cast<double>(kMaxElements)));
  }
  const absl::int128 span = absl::int128(limit.GetInt(0)) - start.GetInt(0);
  const absl::int128 step = delta.GetInt(0);
  const absl::int128 length = (span + step - (step > 0 ? 1 : -1)) / step;
  return static_cast<int64_t>(std::clamp<absl::int128>(length, 0, kMaxElements));
}

ValueOr Range(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Array start, node.KnownInput(0, "start"));
  HONE_ASSIGN_OR_RETURN(const Array limit, node.KnownInput(1, "limit"));
  HONE_ASSIGN_OR_RETURN(const Array delta, node.KnownInput(2, "delta"));
  for (const Array* bound : {&start, &limit, &delta}) {
    if (bound->size() != 1 || bound->type() != start.type()) {
      return InvalidError("its inputs must be scalars of one type");
    }
  }
  if (delta.GetFloat(0) == 0) return InvalidError("its delta is 0");
  const ValueOr steps = node.Cast(node.Iota(RangeLength(start, limit, delta)), start.type());
  return node.Call(Op::kAdd, {node.Call(Op::kMultiply, {steps, node.Constant(delta.Reshaped({}))}),
                              node.Constant(start.Reshaped({}))});
}

}  // namespace

std::vector<OnnxOperator> OnnxConstants() {
  return {
      {"Constant",
       Constant,
       0,
       0,
       {{"value", kTensor},
        {"value_int", kInt},
        {"value_ints", kInts},
        {"value_float", kFloat},
        {"value_floats", kFloats}}},
      {"ConstantOfShape", ConstantOfShape, 1, 1, {{"value", kTensor}}},
      {"Range", Range, 3},
      {"Shape", ShapeOf, 1, 1, {{"start", kInt}, {"end", kInt}}},
      {"Size", SizeOf},
  };
}

}  // namespace hone
