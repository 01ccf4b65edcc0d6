// What the operators that reduce share.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/graph/attributes.h"
#include "compiler/ops/op_call.h"
#include "compiler/tensor/builder.h"

namespace hone::ops {

// The type in which to add values up: float32 for 16-bit floats, else `type` itself.
DType SumType(DType type);
// Likewise for a sum that will be divided, which must not wrap.
DType MeanType(DType type);
// `value` in its SumType.
Expr Widen(const Expr& value);

// The result's type for a sum of products of two operands: out_dtype, or the type that they share.
absl::StatusOr<DType> ReadProductType(OpCall& call);

// `tensor` itself if it has that type already.
TensorRef CastTensor(WorkloadBuilder& builder, const TensorRef& tensor, DType type);

// What to assume of a number of terms that varies.
enum class OpenLength : uint8_t { kLong, kTypical };

// As WorkloadBuilder::Reduce, but a long float32 sum is kept in float64 until it is complete.
TensorRef Accumulate(WorkloadBuilder& builder, ExprKind combine, const std::vector<Expr>& shape,
                     const std::vector<Expr>& over,
                     absl::FunctionRef<Expr(const Indices& i, const Indices& r)> term,
                     OpenLength assumed = OpenLength::kLong);

// Splits a shape into the axes that are reduced, and the rest, which number its rows.
class Rows {
 public:
  // `reduced` is sorted. With `keep_axes`, they stay in the rows' shape with extent 1.
  Rows(const std::vector<Expr>& full_shape, Ints reduced, bool keep_axes = false);

  const std::vector<Expr>& shape() const { return shape_; }
  const std::vector<Expr>& over() const { return over_; }
  Size length() const;

  // The row of element `i` of the full shape, and element `r` of a row.
  Indices RowOf(const Indices& i) const;
  Indices ElementOf(const Indices& row, const Indices& r) const;

  // Combines `term` of each element of a row.
  TensorRef Reduce(WorkloadBuilder& builder, ExprKind combine,
                   absl::FunctionRef<Expr(const Indices& i)> term,
                   OpenLength assumed = OpenLength::kLong) const;

 private:
  Ints reduced_;
  bool keep_axes_;
  std::vector<Expr> shape_;
  std::vector<Expr> over_;
};

}  // namespace hone::ops
