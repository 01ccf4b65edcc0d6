#include "compiler/ops/accumulation.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/routines/routines.h"
#include "support/status.h"

namespace hone::ops {

// Floats add up in float64, since a float32 total would in time lose every term.
absl::Status DefineRunningSum(OpCall& call) {
  const TensorRef& x = call[0];
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", x.rank()));
  HONE_ASSIGN_OR_RETURN(const bool is_product, call.Bool("product", false));
  const ExprKind combine = is_product ? ExprKind::kMul : ExprKind::kAdd;
  constexpr int64_t kLongestInFloat32 = 1024;
  const Size length = call.shape(0)[axis];
  const DType type =
      IsFloat(x.type) && !length.IsAtMost(kLongestInFloat32) ? DType::kFloat64 : SumType(x.type);

  RoutineWriter writer(call.builder());
  const TensorRef sums = writer.Shared(x.type, x.shape);
  const auto add = [&](const Expr& total, const Indices& i) {
    writer.Set(total, Binary(combine, total, Cast(type, x(i))));
    writer.Set(sums(i), Cast(x.type, total));
  };
  const int last = x.rank() - 1;
  if (axis == last) {
    ForEachRow(writer, call.shape(0), axis, length, [&](const Indices& row) {
      const Expr total = writer.Local(IdentityOf(combine, type));
      writer.For(length, [&](const Expr& k) { add(total, WithIndex(row, axis, k)); });
    });
  } else {
    const TensorRef totals = writer.Private(type, {kBundle});
    ForEachBundle(writer, call.shape(0), axis, [&](const Indices& first, const Expr& width) {
      writer.Lanes(
          width, [&](const Expr& lane) { writer.Set(totals({lane}), IdentityOf(combine, type)); });
      writer.For(length, [&](const Expr& k) {
        writer.Lanes(width, [&](const Expr& lane) {
          add(totals({lane}), WithIndex(WithIndex(first, axis, k), last, first[last] + lane));
        });
      });
    });
  }
  writer.Finish();
  return call.Return(sums);
}

}  // namespace hone::ops
