// Each piece of the flags counts its own, and so the pieces after it know where to write theirs.

#include "compiler/ops/routines/routines.h"
#include "support/status.h"

namespace hone::ops {

absl::Status DefineTruePlaces(OpCall& call) {
  constexpr int64_t kPiece = 8192;
  constexpr int64_t kSkippedAtOnce = 64;
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kBooleans));
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, 1));
  HONE_ASSIGN_OR_RETURN(const Size count, call.OneSize("count"));
  const Size length = call.shape(0)[0];
  const Size pieces = CeilDiv(length, kPiece);

  RoutineWriter writer(call.builder());
  const TensorRef places = writer.Shared(kIndexType, {count});
  const TensorRef starts = writer.Shared(kIndexType, {pieces + 1});
  const auto count_flags = [&](const Expr& first, int64_t most) {
    Expr sum = writer.Local(IntConstant(DType::kInt32, 0));
    writer.Lanes(Min(Expr(length) - first, most), [&](const Expr& k) {
      writer.Set(sum, sum + OneIf(call[0]({first + k}), DType::kInt32));
    });
    return sum;
  };
  writer.Tasks(pieces, kPiece / kSkippedAtOnce, [&](const Expr& piece) {
    writer.Set(starts({piece + 1}), Cast(kIndexType, count_flags(piece * kPiece, kPiece)));
  });
  writer.Tasks(1, pieces, [&](const Expr&) {
    writer.Set(starts({0}), 0);
    writer.For(pieces, [&](const Expr& piece) {
      writer.Set(starts({piece + 1}), Min(starts({piece}) + starts({piece + 1}), count));
    });
    const Expr found = writer.Local(starts({pieces}));
    writer.For(Expr(count) - found, [&](const Expr& k) { writer.Set(places({found + k}), 0); });
  });
  writer.Tasks(pieces, kPiece, [&](const Expr& piece) {
    const Expr slot = writer.Local(starts({piece}));
    const Expr end = writer.Local(starts({piece + 1}));
    const Expr block = writer.Local(piece * kPiece);
    writer.While(Less(slot, end), [&] {
      const Expr stop =
          writer.Local(Min(slot + Cast(kIndexType, count_flags(block, kSkippedAtOnce)), end));
      const Expr next = writer.Local(block);
      writer.While(Less(slot, stop), [&] {
        writer.Set(places({slot}), next);
        writer.Set(slot, slot + OneIf(call[0]({next})));
        writer.Set(next, next + 1);
      });
      writer.Set(block, block + kSkippedAtOnce);
    });
  });
  writer.Finish();
  return call.Return(places);
}

}  // namespace hone::ops
