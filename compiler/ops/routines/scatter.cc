// A copy of the data, and then each row's updates in order.

#include <string>

#include "compiler/ops/accumulation.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/routines/routines.h"
#include "support/status.h"

namespace hone::ops {
namespace {

void CopyInto(RoutineWriter& writer, const TensorRef& to, const TensorRef& from) {
  constexpr int64_t kPiece = 16384;
  constexpr int64_t kElementsInAStep = 8;
  Sizes pieces = ToSizes(to.shape);
  const Size length = std::exchange(pieces.back(), CeilDiv(pieces.back(), kPiece));
  pieces.emplace_back(1);
  const int last = to.rank() - 1;
  ForEachRow(writer, pieces, to.rank(), CeilDiv(Min(length, kPiece), kElementsInAStep),
             [&](Indices i) {
               i.pop_back();
               const Expr start = i[last] * kPiece;
               writer.Lanes(Min(Expr(length) - start, kPiece), [&](const Expr& lane) {
                 i[last] = start + lane;
                 writer.Set(to(i), Cast(to.type, from(i)));
               });
             });
}

ExprKind CombinationOf(const std::string& reduction) {
  if (reduction == "add" || reduction == "mul")
    return reduction == "add" ? ExprKind::kAdd : ExprKind::kMul;
  return reduction == "min" ? ExprKind::kMin : ExprKind::kMax;
}

}  // namespace

absl::Status DefineScatter(OpCall& call) {
  const TensorRef& data = call[0];
  HONE_RETURN_IF_ERROR(call.ExpectType(1, Domain::kIntegers));
  HONE_RETURN_IF_ERROR(call.ExpectRank(1, data.rank()));
  HONE_RETURN_IF_ERROR(call.ExpectShape(2, call.shape(1)));
  if (call[2].type != data.type)
    return InvalidError("the updates must hold ", DTypeName(data.type));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", data.rank(), 0));
  HONE_ASSIGN_OR_RETURN(const std::string reduction,
                        call.Choice("reduction", {"update", "add", "mul", "min", "max"}));
  HONE_RETURN_IF_ERROR(call.Choice("mode", {"checked", "fast"}).status());
  const bool replaces = reduction == "update";
  if (!replaces) HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));

  // Updates beyond the data fall nowhere.
  const Size length = call.shape(0)[axis];
  Sizes updates = call.shape(1);
  for (int d = 0; d < data.rank(); ++d)
    updates[d] = d == axis ? length.IfPositive(updates[d], 0) : Min(updates[d], call.shape(0)[d]);

  RoutineWriter writer(call.builder());
  const TensorRef result = writer.Shared(replaces ? data.type : SumType(data.type), data.shape);
  CopyInto(writer, result, data);
  const auto place = [&](const Indices& i) {
    const Expr given = Cast(kIndexType, call[1](i));
    return given + Select(Less(given, 0), Expr(length), Expr(0));
  };
  const auto clamp = [&](const Expr& at) { return Min(Max(at, 0), length - 1); };
  const auto update = [&](const Indices& i, const Expr& at) {
    const Expr old = result(WithIndex(i, axis, clamp(at)));
    const Expr given = Cast(result.type, call[2](i));
    writer.Set(old, replaces ? given : Binary(CombinationOf(reduction), old, given));
  };
  const auto update_if_inside = [&](const Indices& i) {
    const Expr at = writer.Local(place(i));
    writer.If(Equal(clamp(at), at), [&] { update(i, at); });
  };
  const int last = data.rank() - 1;
  if (axis == last) {
    ForEachRow(writer, updates, axis, 2 * updates[axis], [&](const Indices& row) {
      writer.For(updates[axis], [&](const Expr& k) { update_if_inside(WithIndex(row, axis, k)); });
    });
  } else {
    ForEachBundle(writer, updates, axis, [&](const Indices& first, const Expr& width) {
      writer.For(updates[axis], [&](const Expr& k) {
        const auto index = [&](const Expr& lane) {
          return WithIndex(WithIndex(first, axis, k), last, first[last] + lane);
        };
        // Lanes cannot branch, so they serve only if none is outside.
        const Expr strays = writer.Local(Expr(0));
        writer.Lanes(width, [&](const Expr& lane) {
          const Expr at = place(index(lane));
          writer.Set(strays, Max(strays, Select(Equal(clamp(at), at), Expr(0), Expr(1))));
        });
        writer.If(Equal(strays, 0), [&] {
          writer.Lanes(width, [&](const Expr& lane) { update(index(lane), place(index(lane))); });
        });
        writer.If(Less(0, strays), [&] {
          writer.For(width, [&](const Expr& lane) { update_if_inside(index(lane)); });
        });
      });
    });
  }
  writer.Finish();
  return call.Return(CastTensor(call.builder(), result, data.type));
}

}  // namespace hone::ops
