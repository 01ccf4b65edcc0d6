// The first k of n elements, in n + k log k steps. One pass of vectors finds a bound on the kth,
// and a second gathers what is within it into a pool, which is cut back to k whenever it is full. A
// merge sort then orders those.

#include <cstdint>
#include <optional>

#include "compiler/ops/accumulation.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/routines/routines.h"
#include "support/status.h"

namespace hone::ops {
namespace {

constexpr int64_t kScannedAtOnce = 16;

// Keys with their places, in two copies that a merge sort goes back and forth between.
class MergeSorter {
 public:
  // One more entry lets a merge look past the end of its last run.
  MergeSorter(RoutineWriter& writer, DType key_type, const Size& capacity)
      : writer_(writer),
        keys_(writer.Private(kIndexType, {2, capacity + 1})),
        side_(writer.Local(0)) {
    if (key_type == kIndexType) places_ = writer.Private(kIndexType, keys_.shape);
  }

  void Put(const Expr& slot, const Expr& key, const Expr& place) {
    writer_.Set(keys_({side_, slot}), places_ ? key : PackKey(key, place));
    if (places_) writer_.Set((*places_)({side_, slot}), place);
  }
  Expr Place(const Expr& slot) const {
    return places_ ? (*places_)({side_, slot}) : PlaceInKey(keys_({side_, slot}));
  }

  void Sort(const Expr& count) {
    const Expr width = writer_.Local(1);
    writer_.While(Less(width, count), [&] {
      const Expr start = writer_.Local(0);
      writer_.While(Less(start, count), [&] {
        const Expr end = writer_.Local(Min(start + 2 * width, count));
        Merge(start, writer_.Local(Min(start + width, count)), end);
        writer_.Set(start, end);
      });
      writer_.Set(side_, 1 - side_);
      writer_.Set(width, 2 * width);
    });
  }

 private:
  // Without a branch, which would be mispredicted half the time.
  void Merge(const Expr& start, const Expr& middle, const Expr& end) {
    const Expr left = writer_.Local(start);
    const Expr right = writer_.Local(middle);
    writer_.For(end - start, [&](const Expr& k) {
      const Expr goes_left = writer_.Local(OneIf(
          Or(LessEqual(end, right),
             And(Less(left, middle), LessEqual(keys_({side_, left}), keys_({side_, right}))))));
      const Expr from = right + And(left - right, -goes_left);
      writer_.Set(keys_({1 - side_, start + k}), keys_({side_, from}));
      if (places_) writer_.Set((*places_)({1 - side_, start + k}), (*places_)({side_, from}));
      writer_.Set(left, left + goes_left);
      writer_.Set(right, right + 1 - goes_left);
    });
  }

  RoutineWriter& writer_;
  TensorRef keys_;
  std::optional<TensorRef> places_;  // A short key has its place packed in.
  Expr side_;
};

// The best of the keys so far, in the order in which they came.
class CandidatePool {
 public:
  using KeyAt = absl::FunctionRef<Expr(const Expr& place)>;

  CandidatePool(RoutineWriter& writer, DType key_type, const Size& wanted, const Size& length)
      : writer_(writer),
        wanted_(wanted),
        length_(length),
        capacity_(Min(length, (CeilDiv(2 * wanted, kScannedAtOnce) + 1) * kScannedAtOnce)),
        keys_(writer.Private(key_type, {capacity_ + kScannedAtOnce})),
        places_(writer.Private(kIndexType, keys_.shape)),
        filled_(writer.Local(capacity_)),
        limit_(writer.Local(Highest(key_type))) {}

  // Leaves the wanted number of them.
  void Fill(KeyAt key) {
    // Each slot takes the best of its share, so at least k elements are as good as the kth slot.
    writer_.Lanes(capacity_, [&](const Expr& k) { writer_.Set(Key(k), key(k)); });
    const Expr next = writer_.Local(capacity_);
    writer_.While(Less(next, length_), [&] {
      writer_.Lanes(Min(Expr(length_) - next, capacity_),
                    [&](const Expr& k) { writer_.Set(Key(k), Min(Key(k), key(next + k))); });
      writer_.Set(next, next + capacity_);
    });
    FindLimit();
    writer_.Set(filled_, 0);
    writer_.Set(next, 0);
    writer_.While(And(Less(next, length_), Less(0, wanted_)), [&] {
      Refill(key, next);
      writer_.If(Less(wanted_, filled_), [&] {
        FindLimit();
        CutBack();
      });
    });
  }

  Expr Key(const Expr& slot) const { return keys_({slot}); }
  Expr Place(const Expr& slot) const { return places_({slot}); }

 private:
  Expr CountKeys(ExprKind comparison, const Expr& bound) {
    const Expr count = writer_.Local(IntConstant(DType::kUInt32, 0));
    writer_.Lanes(filled_, [&](const Expr& k) {
      writer_.Set(count, count + OneIf(Binary(comparison, Key(k), bound), count.type()));
    });
    return Cast(kIndexType, count);
  }

  // By bisection: a key that enough are at most, and not too many below.
  void FindLimit() {
    const Expr low = writer_.Local(Highest(limit_.type()));
    writer_.Set(limit_, Lowest(limit_.type()));
    writer_.Lanes(filled_, [&](const Expr& k) {
      writer_.Set(low, Min(low, Key(k)));
      writer_.Set(limit_, Max(limit_, Key(k)));
    });
    writer_.While(Less(low, limit_), [&] {
      const Expr middle = writer_.Local(
          And(low, limit_) + Binary(ExprKind::kShiftRight, Binary(ExprKind::kXor, low, limit_), 1));
      const Expr count = CountKeys(ExprKind::kLessEqual, middle);
      writer_.Set(limit_, Select(Less(count, wanted_), limit_, middle));
      writer_.Set(low, Select(Less(wanted_, count), low, middle + 1));
    });
  }

  // Of the keys that equal the limit, the first stay.
  void CutBack() {
    const Expr ties = writer_.Local(Expr(wanted_) - CountKeys(ExprKind::kLess, limit_));
    const Expr kept = writer_.Local(0);
    writer_.For(filled_, [&](const Expr& k) {
      const Expr key = writer_.Local(Key(k));
      writer_.Set(keys_({kept}), key);
      writer_.Set(places_({kept}), Place(k));
      writer_.Set(ties, ties - OneIf(Equal(key, limit_)));
      writer_.Set(kept,
                  kept + OneIf(Or(Less(key, limit_), And(Equal(key, limit_), LessEqual(0, ties)))));
    });
    writer_.Set(filled_, kept);
  }

  void Refill(KeyAt key, const Expr& next) {
    writer_.While(And(Less(next, length_), LessEqual(filled_, capacity_)), [&] {
      const Expr block = writer_.Local(Min(Expr(length_) - next, kScannedAtOnce));
      const Expr best = writer_.Local(Highest(limit_.type()));
      writer_.Lanes(block, [&](const Expr& k) { writer_.Set(best, Min(best, key(next + k))); });
      writer_.If(LessEqual(best, limit_), [&] {
        writer_.Lanes(block,
                      [&](const Expr& k) { writer_.Set(keys_({filled_ + k}), key(next + k)); });
        const Expr first = writer_.Local(filled_);
        writer_.For(block, [&](const Expr& k) {
          const Expr candidate = writer_.Local(Key(first + k));
          writer_.Set(keys_({filled_}), candidate);
          writer_.Set(places_({filled_}), next + k);
          writer_.Set(filled_, filled_ + OneIf(LessEqual(candidate, limit_)));
        });
      });
      writer_.Set(next, next + block);
    });
  }

  RoutineWriter& writer_;
  Size wanted_;
  Size length_;
  Size capacity_;
  TensorRef keys_;
  TensorRef places_;
  Expr filled_;
  Expr limit_;
};

}  // namespace

absl::Status DefineOrder(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank(), -1));
  HONE_ASSIGN_OR_RETURN(const bool ascends, call.Bool("is_ascend", true));
  const Size length = call.shape(0)[axis];
  HONE_ASSIGN_OR_RETURN(const Size count, call.OneSize("k", length));
  if (!call.checks().AtMost(count, length))
    return InvalidError("it cannot take ", count, " of ", length, " elements");
  if (!call.checks().AtMost(length, int64_t{UINT32_MAX}))
    return UnsupportedError("it sorts fewer than 2^32 elements");

  RoutineWriter writer(call.builder());
  const TensorRef order = writer.Shared(kIndexType, WithIndex(call[0].shape, axis, count));
  constexpr int64_t kStepsToSortOne = 32;
  ForEachRow(
      writer, call.shape(0), axis, length + kStepsToSortOne * count, [&](const Indices& row) {
        const auto key = [&](const Expr& k) {
          return SortKey(call[0](WithIndex(row, axis, k)), ascends);
        };
        MergeSorter sorter(writer, key(0).type(), count);
        if (count == length) {
          writer.Lanes(count, [&](const Expr& k) { sorter.Put(k, key(k), k); });
        } else {
          CandidatePool pool(writer, key(0).type(), count, length);
          pool.Fill(key);
          writer.Lanes(count, [&](const Expr& k) { sorter.Put(k, pool.Key(k), pool.Place(k)); });
        }
        sorter.Sort(count);
        writer.Lanes(count, [&](const Expr& k) {
          writer.Set(order(WithIndex(row, axis, k)), sorter.Place(k));
        });
      });
  writer.Finish();
  return call.Return(order);
}

}  // namespace hone::ops
