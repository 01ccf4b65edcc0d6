#include "compiler/frontend/network_writer.h"

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/op.h"
#include "compiler/graph/type.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone {

absl::Status CheckTableSize(int64_t count) {
  constexpr int64_t kMaxTableSize = int64_t{1} << 24U;
  if (count <= kMaxTableSize) return absl::OkStatus();
  return UnsupportedError("a table of more than ", kMaxTableSize, " elements");
}

Ints FirstIntegers(int64_t count) {
  Ints integers(count);
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

ValueOr NetworkWriter::Typed(const absl::StatusOr<ValueId>& value) const {
  if (!value.ok()) return value.status();
  return TypedValue{*value, builder_.TypeOf(*value)};
}

ValueOr NetworkWriter::Parameter(std::string name, const Type& type) {
  HONE_RETURN_IF_ERROR(At(absl::StrCat("input '", name, "'"), type.Check()));
  return Typed(builder_.Parameter(std::move(name), type));
}

TypedValue NetworkWriter::Constant(Array value) {
  return *Typed(builder_.Constant(std::move(value)));
}

TypedValue NetworkWriter::Scalar(DType type, double value) {
  return *Typed(builder_.Scalar(type, value));
}

ValueOr NetworkWriter::Iota(int64_t count) {
  HONE_RETURN_IF_ERROR(CheckTableSize(count));
  return Constant(Array::FromInts(DType::kInt64, {count}, FirstIntegers(count)));
}

ValueOr NetworkWriter::Call(Op op, const std::vector<Operand>& operands, Attributes attributes) {
  DType type = DType::kFloat32;
  for (const Operand& operand : operands) {
    if (const auto* value = std::get_if<ValueOr>(&operand)) {
      HONE_RETURN_IF_ERROR(value->status());
      type = (*value)->dtype();
    }
  }
  std::vector<ValueId> ids;
  for (const Operand& operand : operands) {
    const auto* number = std::get_if<double>(&operand);
    if (number != nullptr && !IsFloat(type) && std::trunc(*number) != *number) {
      return UnsupportedError("fractions on ", DTypeName(type), " data");
    }
    ids.push_back(number != nullptr ? Scalar(type, *number).id : std::get<ValueOr>(operand)->id);
  }
  return Typed(builder_.Call(op, std::move(ids), std::move(attributes)));
}

ValueOr NetworkWriter::Tuple(const std::vector<ValueOr>& fields) {
  std::vector<ValueId> ids;
  for (const ValueOr& field : fields) {
    HONE_RETURN_IF_ERROR(field.status());
    ids.push_back(field->id);
  }
  return Typed(builder_.Tuple(std::move(ids)));
}

ValueOr NetworkWriter::Field(const ValueOr& tuple, int index) {
  return tuple.ok() ? Typed(builder_.Projection(tuple->id, index)) : tuple;
}

ValueOr NetworkWriter::Cast(const ValueOr& x, DType type) {
  if (!x.ok() || x->dtype() == type) return x;
  return Call(Op::kCast, {x}, {{"dtype", type}});
}

ValueOr NetworkWriter::Reshape(const ValueOr& x, const Shape& shape) {
  if (!x.ok() || x->shape() == shape) return x;
  Attributes attributes = {{"newshape", shape}};
  if (absl::c_linear_search(shape, 0)) attributes.Set("allowzero", true);
  return Call(Op::kReshape, {x}, std::move(attributes));
}

ValueOr NetworkWriter::Transpose(const ValueOr& x, const Ints& axes) {
  if (!x.ok() || axes == FirstIntegers(x->rank())) return x;
  return Call(Op::kTranspose, {x}, {{"axes", axes}});
}

ValueOr NetworkWriter::BroadcastTo(const ValueOr& x, const Shape& shape) {
  if (!x.ok() || x->shape() == shape) return x;
  return Call(Op::kBroadcastTo, {x}, {{"shape", shape}});
}

ValueOr NetworkWriter::Slice(const ValueOr& x, int64_t axis, int64_t begin, int64_t end,
                             int64_t step) {
  if (!x.ok() || (begin == 0 && end >= x->shape()[axis] && step == 1)) return x;
  return Call(
      Op::kStridedSlice, {x},
      {{"axes", Ints{axis}}, {"begin", Ints{begin}}, {"end", Ints{end}}, {"strides", Ints{step}}});
}

ValueOr NetworkWriter::AlongAxis(const ValueOr& vector, int64_t axis, int64_t rank) {
  if (!vector.ok()) return vector;
  Shape shape(rank - axis, 1);
  shape.front() = ElementCount(vector->shape());
  return Reshape(vector, shape);
}

ValueOr NetworkWriter::Gelu(const ValueOr& x) {
  const ValueOr erf = Call(Op::kErf, {Call(Op::kMultiply, {x, std::numbers::sqrt2 / 2})});
  return Call(Op::kMultiply, {Call(Op::kMultiply, {x, 0.5}), Call(Op::kAdd, {erf, 1.0})});
}

}  // namespace hone
