// Writes a function as nested expressions, the first failure among which is their result.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/op.h"
#include "compiler/graph/type.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"

namespace hone {

struct TypedValue {
  ValueId id = 0;
  Type type;

  // Of a tensor.
  DType dtype() const { return type.dtype(); }
  const Shape& shape() const { return type.shape(); }
  int64_t rank() const { return type.rank(); }
};

using ValueOr = absl::StatusOr<TypedValue>;

//   ValueOr silu = writer.Call(Op::kMultiply, {x, writer.Call(Op::kSigmoid, {x})});
//   ValueOr half = writer.Call(Op::kMultiply, {silu, 0.5});
class NetworkWriter {
 public:
  // A number takes the element type of the last tensor among the operands.
  using Operand = std::variant<ValueOr, double>;

  explicit NetworkWriter(GraphBuilder& builder) : builder_(builder) {}

  ValueOr Parameter(std::string name, const Type& type);
  TypedValue Constant(Array value);
  TypedValue Scalar(DType type, double value);
  // The int64 vector 0, 1, ..., count - 1.
  ValueOr Iota(int64_t count);

  ValueOr Call(Op op, const std::vector<Operand>& operands, Attributes attributes = {});
  ValueOr Tuple(const std::vector<ValueOr>& fields);
  ValueOr Field(const ValueOr& tuple, int index);

  // These give back `x` itself when there is nothing to do.
  ValueOr Cast(const ValueOr& x, DType type);
  ValueOr Reshape(const ValueOr& x, const Shape& shape);
  ValueOr Transpose(const ValueOr& x, const Ints& axes);
  ValueOr BroadcastTo(const ValueOr& x, const Shape& shape);
  // As x[begin:end:step] does in Python, along a valid `axis`.
  ValueOr Slice(const ValueOr& x, int64_t axis, int64_t begin, int64_t end, int64_t step = 1);

  // Lays a vector along `axis` of a tensor of this rank, for broadcasting.
  ValueOr AlongAxis(const ValueOr& vector, int64_t axis, int64_t rank);
  ValueOr Gelu(const ValueOr& x);

 private:
  ValueOr Typed(const absl::StatusOr<ValueId>& value) const;

  GraphBuilder& builder_;
};

// Refuses a table of indices or the like that is too long to compute while loading a model.
absl::Status CheckTableSize(int64_t count);

// 0, 1, ..., count - 1.
Ints FirstIntegers(int64_t count);

}  // namespace hone
