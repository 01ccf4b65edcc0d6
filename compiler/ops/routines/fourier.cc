// Stockham's fast transform, whose passes leave the result in order.

#include <bit>
#include <cstdint>

#include "compiler/ops/routines/routines.h"
#include "support/status.h"

namespace hone::ops {

absl::Status DefineFourier(OpCall& call) {
  const TensorRef& x = call[0];
  const TensorRef& roots = call[1];
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kFloats));
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, 3));
  const Size length = call.shape(0)[2];
  const Size half = FloorDiv(length, 2);
  HONE_RETURN_IF_ERROR(call.ExpectShape(0, {call.shape(0)[0], 2, length}));
  HONE_RETURN_IF_ERROR(call.ExpectShape(1, {2, half}));
  if (!std::has_single_bit(static_cast<uint64_t>(length.AsInt().value_or(1))))
    return InvalidError("its length must be a power of two");

  RoutineWriter writer(call.builder());
  const TensorRef result = writer.Shared(x.type, x.shape);
  // Rows a power of two apart would compete for the same sets of the cache.
  constexpr int64_t kSkew = 80;
  const TensorRef work = writer.Private(x.type, {2, 2, length + kSkew});
  writer.Tasks(x.shape[0], 8 * length, [&](const Expr& row) {
    const Expr side = writer.Local(0);
    writer.For(2, [&](const Expr& part) {
      writer.Lanes(length,
                   [&](const Expr& k) { writer.Set(work({0, part, k}), x({row, part, k})); });
    });
    const Expr stride = writer.Local(1);
    writer.While(LessEqual(stride, half), [&] {
      writer.For(writer.Local(FloorDiv(Expr(half), stride)), [&](const Expr& group) {
        const Expr first = writer.Local(group * stride);
        const Expr c = writer.Local(roots({0, first}));
        const Expr s = writer.Local(roots({1, first}));
        writer.Lanes(stride, [&](const Expr& k) {
          const auto low = [&](int part) { return work({side, part, first + k}); };
          const auto high = [&](int part) { return work({side, part, first + k + half}); };
          const Expr to = 2 * first + k;
          for (const int part : {0, 1})
            writer.Set(work({1 - side, part, to}), low(part) + high(part));
          const Expr real = low(0) - high(0);
          const Expr imaginary = low(1) - high(1);
          writer.Set(work({1 - side, 0, to + stride}), real * c - imaginary * s);
          writer.Set(work({1 - side, 1, to + stride}), real * s + imaginary * c);
        });
      });
      writer.Set(side, 1 - side);
      writer.Set(stride, 2 * stride);
    });
    writer.For(2, [&](const Expr& part) {
      writer.Lanes(length, [&](const Expr& k) {
        writer.Set(result({row, part, k}), work({side, part, k}));
      });
    });
  });
  writer.Finish();
  return call.Return(result);
}

}  // namespace hone::ops
