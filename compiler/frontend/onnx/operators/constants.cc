// The operators whose results depend only on attributes and shapes.

#include <algorithm>
#include <cmath>

#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// What is computed from these elements can then be known too.
ValueOr WithElements(NodeWriter& node, const ValueOr& tensor, const Sizes& elements) {
  if (tensor.ok() && !elements.IsFixed()) node.known().SetElements(tensor->id, elements);
  return tensor;
}

ValueOr Constant(NodeWriter& node) {
  if (const auto* value = node.Find<int64_t>("value_int"))
    return node.SizeScalar(DType::kInt64, *value);
  if (const auto* values = node.Find<Ints>("value_ints")) return node.SizeVector(*values);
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
  HONE_ASSIGN_OR_RETURN(const Sizes shape, node.SizeList(0, "shape"));
  const auto* given = node.Find<OnnxTensor>("value");
  HONE_ASSIGN_OR_RETURN(const Array value, given != nullptr ? *given : Array(DType::kFloat32, {}));
  if (value.size() != 1) return InvalidError("its value must have one element");
  return node.BroadcastTo(node.Constant(value.Reshaped({})), shape);
}

ValueOr ShapeOf(NodeWriter& node) {
  const Sizes& shape = node.input(0).sizes();
  const int64_t rank = node.input(0).rank();
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(node.Int("start", 0));
  const int64_t end = std::max(start, clamped(node.Int("end", rank)));
  const Sizes part(shape.begin() + start, shape.begin() + end);
  return WithElements(node, node.SizeVector(part), part);
}

ValueOr SizeOf(NodeWriter& node) {
  const Size count = node.input(0).sizes().Product();
  return WithElements(node, node.SizeScalar(DType::kInt64, count), {count});
}

absl::StatusOr<Size> RangeLength(NodeWriter& node) {
  if (IsInteger(node.input(0).dtype())) {
    HONE_ASSIGN_OR_RETURN(const Size start, node.OneSize(0, "start"));
    HONE_ASSIGN_OR_RETURN(const Size limit, node.OneSize(1, "limit"));
    HONE_ASSIGN_OR_RETURN(const Size delta, node.OneSize(2, "delta"));
    if (delta == 0) return InvalidError("its delta is 0");
    return Max(delta == 1 ? limit - start : -FloorDiv(start - limit, delta), 0);
  }
  HONE_ASSIGN_OR_RETURN(const Array start, node.KnownInput(0, "start"));
  HONE_ASSIGN_OR_RETURN(const Array limit, node.KnownInput(1, "limit"));
  HONE_ASSIGN_OR_RETURN(const Array delta, node.KnownInput(2, "delta"));
  if (delta.GetFloat(0) == 0) return InvalidError("its delta is 0");
  const double length = std::ceil((limit.GetFloat(0) - start.GetFloat(0)) / delta.GetFloat(0));
  return Size(length > 0 ? static_cast<int64_t>(std::min<double>(length, kMaxElements)) : 0);
}

ValueOr Range(NodeWriter& node) {
  const DType type = node.input(0).dtype();
  for (int i = 0; i < 3; ++i) {
    if (node.input(i).sizes().Product() != 1 || node.input(i).dtype() != type)
      return InvalidError("its inputs must be scalars of one type");
  }
  if (!IsInteger(type) && !(node.IsKnown(0) && node.IsKnown(1) && node.IsKnown(2)))
    return Arange(node, node.input(0), node.input(1), node.input(2), type);
  HONE_ASSIGN_OR_RETURN(const Size length, RangeLength(node));
  return Count(node, length, type) * node.In(2).Reshape({}) + node.In(0).Reshape({});
}

ValueOr EyeLike(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2));
  const Sizes& shape = node.input(0).sizes();
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("dtype", node.input(0).dtype()));
  return (Count(node, shape[1]) - Count(node, shape[0]).Unsqueeze(1))
      .Equals(node.Int("k", 0))
      .Cast(type);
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
      {"EyeLike", EyeLike, 1, 1, {{"dtype", kInt}, {"k", kInt}}},
      {"Range", InFloat32<Range>, 3, 3, {{"stash_type", kInt, "1"}}},
      {"Shape", ShapeOf, 1, 1, {{"start", kInt}, {"end", kInt}}},
      {"Size", SizeOf},
  };
}

}  // namespace hone::frontend
