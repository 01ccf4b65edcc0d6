// Non-maximum suppression. Each class puts its candidates in a heap, so it orders only those that
// it comes to, and tests each against vectors of the boxes near it that it has kept.

#include <array>
#include <cstdint>

#include "compiler/ops/indexing.h"
#include "compiler/ops/routines/routines.h"
#include "support/status.h"

namespace hone::ops {
namespace {

constexpr int64_t kTestedAtOnce = 64;

// The least key is first.
void SiftDown(RoutineWriter& writer, const TensorRef& heap, const Expr& size, const Expr& from) {
  const Expr place = writer.Local(from);
  const Expr key = writer.Local(heap({place}));
  const Expr child = writer.Local(2 * place + 1);
  writer.While(Less(child, size), [&] {
    const Expr sibling = Min(child + 1, size - 1);
    writer.Set(child, child + OneIf(Less(heap({sibling}), heap({child}))));
    const Expr sinks = writer.Local(Less(heap({child}), key));
    writer.Set(heap({place}), heap({child}));
    writer.Set(place, Select(sinks, child, place));
    writer.Set(child, Select(sinks, 2 * child + 1, size));
  });
  writer.Set(heap({place}), key);
}

// Its low corner, its high one, and its area.
using Corners = std::array<Expr, 5>;

Expr AreaWithin(const Corners& a, const Corners& b) {
  // Unlike Min and Max, these are one instruction. A NaN makes the box's own area NaN all the same.
  const auto side = [&](int d) {
    const Expr length =
        Select(Less(a[d + 2], b[d + 2]), a[d + 2], b[d + 2]) - Select(Less(b[d], a[d]), a[d], b[d]);
    return Max(length, Constant(length.type(), 0));
  };
  return side(0) * side(1);
}

// The kept boxes, filed in strips by their first coordinate. Each strip has room for all of its
// candidates. A box can overlap only those of a few neighbouring strips.
class KeptBoxes {
 public:
  using Coordinate = absl::FunctionRef<Expr(const Expr& candidate)>;

  KeptBoxes(RoutineWriter& writer, const Size& capacity)
      : writer_(writer),
        boxes_(writer.Private(DType::kFloat32, {5, capacity})),
        starts_(writer.Private(kIndexType, {kMostStrips + 1})),
        ends_(writer.Private(kIndexType, {kMostStrips})),
        origin_(writer.Local(Constant(boxes_.type, 0))),
        scale_(writer.Local(origin_)),
        longest_(writer.Local(origin_)),
        last_(writer.Local(0)) {}

  // A NaN or an infinity among the candidates puts them all in the first strip.
  void LayOut(const Expr& candidates, const Expr& expected, Coordinate coordinate) {
    constexpr int64_t kBoxesInAStrip = 256;
    writer_.Set(last_, Min(FloorDiv(expected, kBoxesInAStrip), kMostStrips - 1));
    writer_.Lanes(last_ + 2, [&](const Expr& k) { writer_.Set(starts_({k}), 0); });
    writer_.If(Less(0, last_), [&] {
      writer_.Set(origin_, coordinate(0));
      const Expr farthest = writer_.Local(origin_);
      writer_.For(candidates, [&](const Expr& k) {
        writer_.Set(origin_, Min(origin_, coordinate(k)));
        writer_.Set(farthest, Max(farthest, coordinate(k)));
      });
      writer_.Set(scale_, Cast(scale_.type(), last_ + 1) / (farthest - origin_));
      writer_.For(candidates, [&](const Expr& k) {
        const Expr next = starts_({writer_.Local(StripOf(coordinate(k)) + 1)});
        writer_.Set(next, next + 1);
      });
    });
    writer_.For(last_ + 1, [&](const Expr& k) {
      writer_.Set(starts_({k + 1}), starts_({k + 1}) + starts_({k}));
      writer_.Set(ends_({k}), starts_({k}));
    });
  }

  void Add(const Corners& box) {
    const Expr end = ends_({writer_.Local(StripOf(box[0]))});
    for (int d = 0; d < 5; ++d) writer_.Set(boxes_({d, end}), box[d]);
    writer_.Set(end, end + 1);
    // With a margin for rounding.
    const Expr length = (box[2] - box[0]) * Constant(box[0].type(), 1.001);
    writer_.Set(longest_, Select(Less(longest_, length), length, longest_));
  }

  Expr IsFreeOf(const Corners& box, const Expr& threshold) {
    const Expr overlaps = writer_.Local(IntConstant(DType::kInt32, 0));
    const Expr strip = writer_.Local(StripOf(box[0] - longest_));
    const Expr last =
        writer_.Local(Select(Less(box[2], Highest(box[2].type())), StripOf(box[2]), last_));
    writer_.While(And(LessEqual(strip, last), Equal(overlaps, 0)), [&] {
      const Expr first = writer_.Local(starts_({strip}));
      writer_.While(And(Less(first, ends_({strip})), Equal(overlaps, 0)), [&] {
        writer_.Lanes(Min(ends_({strip}) - first, 2 * kTestedAtOnce), [&](const Expr& k) {
          Corners other;
          for (int d = 0; d < 5; ++d) other[d] = boxes_({d, first + k});
          const Expr shared = AreaWithin(box, other);
          const Expr share = shared / (box[4] + other[4] - shared);
          writer_.Set(overlaps, Or(overlaps, OneIf(Less(threshold, share), DType::kInt32)));
        });
        writer_.Set(first, first + 2 * kTestedAtOnce);
      });
      writer_.Set(strip, strip + 1);
    });
    return Equal(overlaps, 0);
  }

 private:
  static constexpr int64_t kMostStrips = 256;

  Expr StripOf(const Expr& coordinate) const {
    return Min(Max(Cast(kIndexType, (coordinate - origin_) * scale_), 0), last_);
  }

  RoutineWriter& writer_;
  TensorRef boxes_;
  TensorRef starts_;
  TensorRef ends_;
  Expr origin_;
  Expr scale_;
  Expr longest_;
  Expr last_;  // Strip.
};

}  // namespace

absl::Status DefineSuppression(OpCall& call) {
  const TensorRef& boxes = call[0];
  const TensorRef& scores = call[1];
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  if (boxes.type != DType::kFloat32) return InvalidError("it takes float32");
  HONE_RETURN_IF_ERROR(call.ExpectRank(1, 3));
  const Size count = call.shape(1)[2];
  HONE_RETURN_IF_ERROR(call.ExpectShape(0, {call.shape(1)[0], count, 4}));
  for (size_t k = 2; k < call.operands().size(); ++k) HONE_RETURN_IF_ERROR(call.ExpectRank(k, 0));
  HONE_ASSIGN_OR_RETURN(const Size most, call.OneSize("most"));
  if (!call.checks().AtMost(count, INT32_MAX))
    return UnsupportedError("it takes fewer than 2^31 boxes");

  RoutineWriter writer(call.builder());
  const TensorRef picks = writer.Shared(DType::kInt32, WithIndex(scores.shape, 2, most));
  const TensorRef heap = writer.Private(kIndexType, {count + 1});
  ForEachRow(writer, call.shape(1), 2, 4 * count, [&](const Indices& row) {
    const auto score = [&](const Expr& k) { return scores(WithIndex(row, 2, k)); };
    const auto qualifies = [&](const Expr& k) {
      return call.operands().size() > 3 ? Less(call[3]({}), score(k)) : Equal(score(k), score(k));
    };
    const Expr size = writer.Local(0);
    writer.For(CeilDiv(count, kTestedAtOnce), [&](const Expr& block) {
      const Expr first = block * kTestedAtOnce;
      const Expr length = Min(Expr(count) - first, kTestedAtOnce);
      const Expr any = writer.Local(IntConstant(DType::kInt32, 0));
      writer.Lanes(length, [&](const Expr& k) {
        writer.Set(any, Or(any, OneIf(qualifies(first + k), DType::kInt32)));
      });
      writer.For(length * Cast(kIndexType, any), [&](const Expr& k) {
        writer.Set(heap({size}), first + k);
        writer.Set(size, size + OneIf(qualifies(first + k)));
      });
    });
    // With a negative threshold, even boxes that lie apart overlap too much.
    const Expr threshold = writer.Local(call[2]({}));
    KeptBoxes kept(writer, count);
    kept.LayOut(size, Min(size, most) * OneIf(LessEqual(Constant(boxes.type, 0), threshold)),
                [&](const Expr& k) { return boxes({row[0], heap({k}), 0}); });
    writer.For(size, [&](const Expr& k) {
      writer.Set(heap({k}), PackKey(SortKey(score(heap({k})), false), heap({k})));
    });
    writer.For(FloorDiv(size, 2),
               [&](const Expr& k) { SiftDown(writer, heap, size, FloorDiv(size, 2) - 1 - k); });

    writer.Lanes(most, [&](const Expr& k) { writer.Set(picks(WithIndex(row, 2, k)), -1); });
    const Expr picked = writer.Local(0);
    writer.While(And(Less(0, size), Less(picked, most)), [&] {
      const Expr best = writer.Local(PlaceInKey(heap({0})));
      writer.Set(size, size - 1);
      writer.Set(heap({0}), heap({size}));
      SiftDown(writer, heap, size, 0);
      Corners box;
      for (int d = 0; d < 4; ++d) box[d] = writer.Local(boxes({row[0], best, d}));
      box[4] = writer.Local(AreaWithin(box, box));
      writer.If(kept.IsFreeOf(box, threshold), [&] {
        kept.Add(box);
        writer.Set(picks(WithIndex(row, 2, picked)), Cast(DType::kInt32, best));
        writer.Set(picked, picked + 1);
      });
    });
  });
  writer.Finish();
  return call.Return(picks);
}

}  // namespace hone::ops
