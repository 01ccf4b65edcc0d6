// Operators whose every result may depend on all the elements along one axis.

#include <bit>
#include <string>

#include "compiler/ops/accumulation.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

// These take a stage for each power of their radix, so an axis that is not fixed needs a bound.
absl::StatusOr<int64_t> LongestOf(const OpCall& call, const Size& length) {
  constexpr int64_t kLongestOpenAxis = int64_t{1} << 24U;
  if (length.IsFixed() || call.checks().AtMost(length, kLongestOpenAxis))
    return length.AsInt().value_or(kLongestOpenAxis);
  return UnsupportedError("an axis that is not fixed may have 2^24 elements");
}

// Each element looks through the updates of its row, so that no two tasks write one place.
absl::Status DefineScatter(OpCall& call) {
  const TensorRef& data = call[0];
  const TensorRef& indices = call[1];
  HONE_RETURN_IF_ERROR(call.ExpectType(1, Domain::kIntegers));
  HONE_RETURN_IF_ERROR(call.ExpectRank(1, data.rank()));
  HONE_RETURN_IF_ERROR(call.ExpectShape(2, call.shape(1)));
  if (call[2].type != data.type)
    return InvalidError("the updates must hold ", DTypeName(data.type));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", data.rank(), 0));
  HONE_ASSIGN_OR_RETURN(const std::string reduction,
                        call.Choice("reduction", {"update", "add", "mul", "min", "max"}));
  HONE_RETURN_IF_ERROR(call.Choice("mode", {"checked", "fast"}).status());
  // The update `r` of the row of `i` if it falls on `i`, and else `otherwise`.
  const auto if_hit = [&](const Indices& i, const Indices& r, const Expr& update,
                          const Expr& otherwise) {
    const Expr index = Cast(kIndexType, indices(WithIndex(i, axis, r[0])));
    Expr value = Select(Equal(Select(Less(index, 0), index + data.shape[axis], index), i[axis]),
                        update, otherwise);
    for (int other = 0; other < data.rank(); ++other) {
      if (other != axis && indices.shape[other] != data.shape[other])
        value = Select(Less(i[other], indices.shape[other]), value, otherwise);
    }
    return value;
  };
  WorkloadBuilder& builder = call.builder();
  if (reduction == "update") {
    const TensorRef last =
        builder.Reduce(ExprKind::kMax, data.shape, {indices.shape[axis]},
                       [&](const Indices& i, const Indices& r) { return if_hit(i, r, r[0], -1); });
    if (call.shape(2).Product() == 0) return call.Return(data);
    return call.Return(builder.Compute(data.shape, [&](const Indices& i) {
      return Select(Less(last(i), 0), data(i), call[2](WithIndex(i, axis, last(i))));
    }));
  }
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  ExprKind combine = reduction == "add" ? ExprKind::kAdd : ExprKind::kMul;
  if (reduction == "min" || reduction == "max")
    combine = reduction == "min" ? ExprKind::kMin : ExprKind::kMax;
  const TensorRef total = builder.Reduce(
      combine, data.shape, {indices.shape[axis]}, [&](const Indices& i, const Indices& r) {
        return if_hit(i, r, Widen(call[2](WithIndex(i, axis, r[0]))),
                      IdentityOf(combine, SumType(data.type)));
      });
  return call.Return(builder.Compute(data.shape, [&](const Indices& i) {
    return Cast(data.type, Binary(combine, Widen(data(i)), total(i)));
  }));
}

// One level of a merge sort, which joins the sorted runs of `width` places in pairs. Each place
// finds by bisection how many of those before it come from the left run.
TensorRef MergeRuns(OpCall& call, const TensorRef& order, int axis, int64_t width, bool ascends) {
  const Size length = call.shape(0)[axis];
  const auto at = [&](const Indices& i, const Expr& place) {
    return order(WithIndex(i, axis, Max(Min(place, length - 1), 0)));
  };
  // NaN is greater than every number.
  const auto precedes = [&](const Indices& i, const Expr& right, const Expr& left) {
    const Expr low = Widen(call[0](WithIndex(i, axis, at(i, ascends ? right : left))));
    const Expr high = Widen(call[0](WithIndex(i, axis, at(i, ascends ? left : right))));
    return IsFloat(low.type()) ? And(Not(LessEqual(high, low)), Equal(low, low)) : Less(low, high);
  };
  struct Pair {
    Expr left, right, end;  // Where the runs start, and where the second ends.
    Expr fewest;            // That must come from the left.
  };
  const auto pair_of = [&](const Expr& place) {
    const Expr left = FloorDiv(place, 2 * width) * (2 * width);
    const Expr right = Min(left + width, length);
    const Expr end = Min(left + 2 * width, length);
    return Pair{left, right, end, Max(place - left - (end - right), 0)};
  };
  const auto step = [&](const Indices& i, const Indices& r, const std::vector<Expr>& more) {
    const auto [left, right, end, fewest] = pair_of(i[axis]);
    const Expr tried = more[0] + Binary(ExprKind::kShiftRight, width, r[0]);
    const Expr next = left + fewest + tried;
    const Expr fits = And(LessEqual(next, Min(i[axis], right)),
                          Not(precedes(i, right + i[axis] - next, next - 1)));
    return std::vector{Select(fits, tried, more[0])};
  };
  const auto steps = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(width)));
  const TensorRef more =
      call.builder().Fold(order.shape, {(length - width).IfPositive(steps, 0)}, {0}, step)[0];
  return call.builder().Compute(order.shape, [&](const Indices& i) {
    const auto [left, right, end, fewest] = pair_of(i[axis]);
    const Expr a = left + fewest + more(i);
    const Expr b = right + i[axis] - a;
    return at(i, Select(Or(LessEqual(right, a), And(Less(b, end), precedes(i, b, a))), b, a));
  });
}

absl::Status DefineOrder(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank(), -1));
  HONE_ASSIGN_OR_RETURN(const bool ascends, call.Bool("is_ascend", true));
  const Size length = call.shape(0)[axis];
  HONE_ASSIGN_OR_RETURN(const Size count, call.OneSize("k", length));
  if (!call.checks().AtMost(count, length))
    return InvalidError("it cannot take ", count, " of ", length, " elements");
  HONE_ASSIGN_OR_RETURN(const int64_t longest, LongestOf(call, length));
  TensorRef order =
      call.builder().Compute(call[0].shape, [&](const Indices& i) { return i[axis]; });
  for (int64_t width = 1; width < longest; width *= 2)
    order = MergeRuns(call, order, axis, width, ascends);
  return call.Return(call.builder().Compute(WithIndex(order.shape, axis, count), order));
}

// After each stage, an element holds the sum of a window that is kRadix times as long as before.
absl::Status DefineRunningSum(OpCall& call) {
  constexpr int64_t kRadix = 16;
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank()));
  HONE_ASSIGN_OR_RETURN(const bool is_product, call.Bool("product", false));
  const ExprKind combine = is_product ? ExprKind::kMul : ExprKind::kAdd;
  const Size length = call.shape(0)[axis];
  HONE_ASSIGN_OR_RETURN(const int64_t longest, LongestOf(call, length));
  TensorRef sums = CastTensor(call.builder(), call[0], SumType(call[0].type));
  for (int64_t window = 1; window < longest; window *= kRadix) {
    sums =
        call.builder().Reduce(combine, sums.shape, {Min(CeilDiv(length, window), kRadix)},
                              [&](const Indices& i, const Indices& r) {
                                const Expr place = i[axis] - r[0] * window;
                                return Select(LessEqual(0, place), sums(WithIndex(i, axis, place)),
                                              IdentityOf(combine, sums.type));
                              });
  }
  return call.Return(CastTensor(call.builder(), sums, call[0].type));
}

}  // namespace

Definition FindWholeAxis(Op op) {
  switch (op) {
    case Op::kScatter:
      return DefineScatter;
    case Op::kArgSort:
      return DefineOrder;
    case Op::kCumulativeSum:
      return DefineRunningSum;
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
