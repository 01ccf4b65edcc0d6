// Operators that reduce some axes of a tensor.

#include <algorithm>
#include <limits>

#include "compiler/ops/accumulation.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

absl::StatusOr<Rows> ReadRows(OpCall& call) {
  const int rank = call[0].rank();
  HONE_ASSIGN_OR_RETURN(const Ints listed, call.DistinctAxes("axis", rank, AllAxes(rank)));
  HONE_ASSIGN_OR_RETURN(const bool keep_axes, call.Bool("keepdims", false));
  HONE_ASSIGN_OR_RETURN(const bool exclude, call.Bool("exclude", false));
  Ints axes = AllAxes(rank);
  if (call.Has("axis")) {
    std::erase_if(axes, [&](int64_t axis) { return HasAxis(listed, axis) == exclude; });
  }
  call.Record("axis", axes);
  call.Record("exclude", {});
  return Rows(call[0].shape, axes, keep_axes);
}

template <ExprKind kCombine, Domain kDomain>
absl::Status DefineSimple(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, kDomain));
  HONE_ASSIGN_OR_RETURN(const Rows rows, ReadRows(call));
  const TensorRef result =
      rows.Reduce(call.builder(), kCombine, [&](const Indices& i) { return Widen(call[0](i)); });
  return call.Return(CastTensor(call.builder(), result, call[0].type));
}

absl::Status ReturnQuotient(OpCall& call, const TensorRef& sum, const Size& count) {
  return call.Return(call.builder().Compute(sum.shape, [&](const Indices& i) {
    return Cast(call[0].type, sum(i) / SizeAs(sum.type, count));
  }));
}

absl::Status DefineMean(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_ASSIGN_OR_RETURN(const Rows rows, ReadRows(call));
  const TensorRef sum = rows.Reduce(call.builder(), ExprKind::kAdd, [&](const Indices& i) {
    return Cast(MeanType(call[0].type), call[0](i));
  });
  return ReturnQuotient(call, sum, rows.length());
}

absl::Status DefineVariance(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kFloats));
  HONE_ASSIGN_OR_RETURN(const Rows rows, ReadRows(call));
  HONE_ASSIGN_OR_RETURN(const bool unbiased, call.Bool("unbiased", false));
  const Rows means(call[0].shape, call.checked_attributes()["axis"].AsInts(), /*keep_axes=*/true);
  HONE_RETURN_IF_ERROR(call.ExpectShape(1, ToSizes(means.shape())));
  const TensorRef sum = rows.Reduce(call.builder(), ExprKind::kAdd, [&](const Indices& i) {
    const Expr centred = Widen(call[0](i)) - Widen(call[1](means.RowOf(i)));
    return centred * centred;
  });
  return ReturnQuotient(call, sum, Max(rows.length() - (unbiased ? 1 : 0), 0));
}

// As in NumPy, NaN beats every number. Several axes count as one, flattened.
absl::Status DefineArgExtreme(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_ASSIGN_OR_RETURN(const Rows rows, ReadRows(call));
  HONE_ASSIGN_OR_RETURN(const bool last, call.Bool("select_last_index", false));
  if (!call.checks().AtMost(1, rows.length()) ||
      !call.checks().AtMost(rows.length(), std::numeric_limits<int32_t>::max())) {
    return InvalidError("it chooses among 1 to 2^31 - 1 elements, not ", rows.length());
  }
  Expr zero = IntConstant(DType::kInt32, 0);
  if (rows.over().empty()) {
    return call.Return(
        call.builder().Compute(rows.shape(), [&](const Indices& /*i*/) { return zero; }));
  }
  // The extreme first, and then its place: unlike one pass for both, each of these vectorises.
  const auto value = [&](const Indices& row, const Indices& r) {
    return Widen(call[0](rows.ElementOf(row, r)));
  };
  const TensorRef best = call.builder().Reduce(
      call.op() == Op::kArgMax ? ExprKind::kMax : ExprKind::kMin, rows.shape(), rows.over(), value);
  const ExprKind choice = last ? ExprKind::kMax : ExprKind::kMin;
  return call.Return(call.builder().Reduce(
      choice, rows.shape(), rows.over(), [&](const Indices& row, const Indices& r) {
        const Expr x = value(row, r);
        const Expr wins = Equal(x, best(row));
        return Select(IsFloat(x.type()) ? Or(wins, NotEqual(x, x)) : wins,
                      Cast(DType::kInt32, Flatten(r, ToSizes(rows.over()))),
                      IdentityOf(choice, DType::kInt32));
      }));
}

}  // namespace

Definition FindReduction(Op op) {
  switch (op) {
    case Op::kSum:
      return DefineSimple<ExprKind::kAdd, Domain::kNumbers>;
    case Op::kProd:
      return DefineSimple<ExprKind::kMul, Domain::kNumbers>;
    case Op::kMax:
      return DefineSimple<ExprKind::kMax, Domain::kNumbers>;
    case Op::kMin:
      return DefineSimple<ExprKind::kMin, Domain::kNumbers>;
    case Op::kAll:
      return DefineSimple<ExprKind::kAnd, Domain::kBooleans>;
    case Op::kAny:
      return DefineSimple<ExprKind::kOr, Domain::kBooleans>;
    case Op::kMean:
      return DefineMean;
    case Op::kVariance:
      return DefineVariance;
    case Op::kArgMax:
    case Op::kArgMin:
      return DefineArgExtreme;
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
