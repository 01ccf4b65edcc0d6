#include "compiler/ops/accumulation.h"

#include <utility>

#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {

DType SumType(DType type) {
  return type == DType::kFloat16 || type == DType::kBFloat16 ? DType::kFloat32 : type;
}

DType MeanType(DType type) {
  if (IsFloat(type)) return SumType(type);
  return IsSigned(type) ? DType::kInt64 : DType::kUInt64;
}

Expr Widen(const Expr& value) { return Cast(SumType(value.type()), value); }

absl::StatusOr<DType> ReadProductType(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_RETURN_IF_ERROR(call.ExpectType(1, Domain::kNumbers));
  if (!call.Has("out_dtype")) HONE_RETURN_IF_ERROR(call.ExpectSameType());
  HONE_ASSIGN_OR_RETURN(const DType type, call.ElementType("out_dtype", call[0].type));
  if (type == DType::kBool) return InvalidError("attribute out_dtype must not be bool");
  if (type == call[0].type && type == call[1].type) call.Record("out_dtype", {});
  return type;
}

TensorRef CastTensor(WorkloadBuilder& builder, const TensorRef& tensor, DType type) {
  if (tensor.type == type) return tensor;
  return builder.Compute(tensor.shape, [&](const Indices& i) { return Cast(type, tensor(i)); });
}

TensorRef Accumulate(WorkloadBuilder& builder, ExprKind combine, const std::vector<Expr>& shape,
                     const std::vector<Expr>& over,
                     absl::FunctionRef<Expr(const Indices& i, const Indices& r)> term,
                     OpenLength assumed) {
  // Like terms, as in a flat image, all round the same way: beyond this many, by about 1e-4.
  constexpr int64_t kLongestFloat32Sum = 8192;
  Size length = ToSizes(over).Product();
  if (assumed == OpenLength::kTypical) length = length.Typical();
  const bool is_long = combine == ExprKind::kAdd && !length.IsAtMost(kLongestFloat32Sum);
  DType type = DType::kFloat32;
  const TensorRef result =
      builder.Reduce(combine, shape, over, [&](const Indices& i, const Indices& r) {
        const Expr value = term(i, r);
        type = value.type();
        return Cast(is_long && type == DType::kFloat32 ? DType::kFloat64 : type, value);
      });
  return CastTensor(builder, result, type);
}

Rows::Rows(const std::vector<Expr>& full_shape, Ints reduced, bool keep_axes)
    : reduced_(std::move(reduced)), keep_axes_(keep_axes) {
  for (int axis = 0; axis < std::ssize(full_shape); ++axis) {
    if (!HasAxis(reduced_, axis)) {
      shape_.push_back(full_shape[axis]);
      continue;
    }
    over_.push_back(full_shape[axis]);
    if (keep_axes_) shape_.emplace_back(1);
  }
}

Size Rows::length() const { return ToSizes(over_).Product(); }

Indices Rows::RowOf(const Indices& i) const {
  Indices row;
  for (int axis = 0; axis < std::ssize(i); ++axis) {
    if (!HasAxis(reduced_, axis)) {
      row.push_back(i[axis]);
    } else if (keep_axes_) {
      row.emplace_back(0);
    }
  }
  return row;
}

Indices Rows::ElementOf(const Indices& row, const Indices& r) const {
  Indices element = row;
  for (size_t k = 0; k < reduced_.size(); ++k) {
    if (keep_axes_) {
      element[reduced_[k]] = r[k];
    } else {
      element.insert(element.begin() + reduced_[k], r[k]);
    }
  }
  return element;
}

TensorRef Rows::Reduce(WorkloadBuilder& builder, ExprKind combine,
                       absl::FunctionRef<Expr(const Indices& i)> term, OpenLength assumed) const {
  if (over_.empty()) return builder.Compute(shape_, term);
  return Accumulate(
      builder, combine, shape_, over_,
      [&](const Indices& row, const Indices& r) { return term(ElementOf(row, r)); }, assumed);
}

}  // namespace hone::ops
