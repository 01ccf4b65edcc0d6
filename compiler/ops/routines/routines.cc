#include "compiler/ops/routines/routines.h"

#include <cstdint>

#include "compiler/ops/accumulation.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"

namespace hone::ops {

void ForEachRow(RoutineWriter& writer, Sizes shape, int axis, const Size& steps,
                absl::FunctionRef<void(const Indices&)> body) {
  shape[axis] = 1;
  writer.Tasks(shape.Product(), steps, [&](const Expr& task) {
    Indices row = Unflatten(task, shape);
    for (size_t d = 0; d < row.size(); ++d) row[d] = shape[d] == 1 ? 0 : writer.Local(row[d]);
    body(row);
  });
}

void ForEachBundle(RoutineWriter& writer, Sizes shape, int axis,
                   absl::FunctionRef<void(const Indices&, const Expr&)> body) {
  // Two tasks at least, unless they would share cache lines.
  constexpr int64_t kLine = 16;
  const Size across = shape.back();
  const Size width = Min(Max(CeilDiv(across, 2 * kLine), 2) * kLine, kBundle);
  shape.back() = CeilDiv(across, width);
  ForEachRow(writer, shape, axis, shape[axis] * Min(across, width), [&](Indices first) {
    first.back() = first.back() * Expr(width);
    body(first, Min(Expr(across) - first.back(), width));
  });
}

Expr SortKey(const Expr& number, bool ascends) {
  const Expr wide = Widen(number);
  const bool is_long = ByteWidth(wide.type()) == 8;
  const DType type = is_long ? DType::kInt64 : DType::kInt32;
  Expr key = ByteWidth(wide.type()) < 4 ? Cast(type, wide) : Bitcast(type, wide);
  if (IsFloat(wide.type())) {
    const Expr size = And(key, Highest(type));
    key = Select(Equal(wide, wide), Select(Less(key, 0), -size, size), Highest(type));
  } else if (!IsSigned(wide.type()) && ByteWidth(wide.type()) >= 4) {
    key = Binary(ExprKind::kXor, key, Lowest(type));
  }
  return ascends ? key : Not(key);
}

Expr PackKey(const Expr& key, const Expr& place) {
  return Or(Binary(ExprKind::kShiftLeft, Cast(kIndexType, key), 32), place);
}

Expr PlaceInKey(const Expr& packed) { return And(packed, int64_t{UINT32_MAX}); }

Definition FindRoutine(Op op) {
  switch (op) {
    case Op::kScatter:
      return DefineScatter;
    case Op::kArgSort:
      return DefineOrder;
    case Op::kCumulativeSum:
      return DefineRunningSum;
    case Op::kTruePlaces:
      return DefineTruePlaces;
    case Op::kSuppressBoxes:
      return DefineSuppression;
    case Op::kPoolBoxes:
      return DefineBoxPool;
    case Op::kFourier:
      return DefineFourier;
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
