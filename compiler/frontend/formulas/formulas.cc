#include "compiler/frontend/formulas/formulas.h"

#include <bit>
#include <string>

#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

Term InFloat64(std::string_view name, const Term& x) {
  if (name == "tan") return x.Apply(kSin) / x.Apply(kCos);
  if (name == "asin") return (x / ((1 - x) * (x + 1)).Apply(kSqrt)).Apply(kAtan);
  if (name == "acos") return ((1 - x) / (x + 1)).Apply(kSqrt).Apply(kAtan) * 2;
  if (name == "acosh") return (x + ((x - 1) * (x + 1)).Apply(kSqrt)).Apply(kLog);
  if (name == "sinh" || name == "cosh") {
    const Term cosh = (x.Apply(kExp) + (-x).Apply(kExp)) * 0.5;
    return name == "cosh" ? cosh : x.Apply(kTanh) * cosh;
  }
  const Term size = x.Apply(kAbs);
  const Term logarithm = name == "asinh"
                             ? (size + (x * x + 1).Apply(kSqrt)).Apply(kLog) * x.Apply(kSign)
                             : ((x + 1) / (1 - x)).Apply(kLog) * 0.5;
  return (size < 1e-6).Choose(x, logarithm);  // There, adding 1 would lose the digits.
}

// For each of `rows` places, the last i with places[i] equal to it, or -1.
Term LastUpdates(const Term& places, const Size& rows) {
  constexpr int64_t kMostToScan = 32;
  constexpr int64_t kMostToSort = int64_t{1} << 24U;
  NetworkWriter& writer = places.writer();
  const Size count = places->sizes()[0];
  if (count.IsAtMost(kMostToScan)) {
    return {writer, writer.Call(kScatter,
                                {places.Like(-1).BroadcastTo({rows}), places, Count(writer, count)},
                                {{"axis", 0}, {"mode", "fast"}})};
  }
  // Bisects the sorted places, after one at -1 that no row has.
  const Term order = places.Apply(kArgSort);
  const Term sorted = places.Take(0, order).Pad(0, 1, 0, -1);
  const Term row = Count(writer, rows);
  Term found = row * 0;
  for (auto step =
           static_cast<int64_t>(std::bit_floor<uint64_t>(count.AsInt().value_or(kMostToSort)));
       step > 0; step /= 2) {
    const Term tried = (found + step).With(kMinimum, count);
    found = (sorted.Take(0, tried) <= row).Choose(tried, found);
  }
  return sorted.Take(0, found).Equals(row).Choose(order.Pad(0, 1, 0).Take(0, found), -1);
}

Sizes StridesOf(const Sizes& shape) {
  Sizes strides;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    strides.push_back(shape.Product(axis + 1, std::ssize(shape)));
  return strides;
}

}  // namespace

Term Transcendental(std::string_view name, const Term& x) {
  if (!x.ok()) return x;
  if (!IsFloat(x->dtype()))
    return {x.writer(), InvalidError("it takes floats, not ", DTypeName(x->dtype()))};
  return InFloat64(name, x.Cast(DType::kFloat64)).Cast(x->dtype());
}

Term RunningSum(const Term& x, int64_t axis, bool is_product, bool is_exclusive) {
  if (!x.ok()) return x;
  const Term terms =
      is_exclusive ? x.Pad(axis, 1, 0, is_product ? 1 : 0).Part(axis, 0, x->sizes()[axis]) : x;
  return terms.Apply(kCumulativeSum, {{"axis", axis}, {"product", is_product}});
}

Term Triangle(const Term& x, const Term& diagonal, bool keeps_upper) {
  if (!x.ok()) return x;
  if (x->rank() < 2) return {x.writer(), InvalidError("its input must have rank 2 or more")};
  const Term diagonals =
      Count(x.writer(), x->sizes().back()) - Count(x.writer(), x->sizes().end()[-2]).Unsqueeze(1);
  return diagonals
      .With(keeps_upper ? kGreaterEqual : kLessEqual, diagonal.Reshape({}).Cast(DType::kInt64))
      .Choose(x, 0);
}

// A stable order puts them first.
Term PlacesOfNonZero(const Term& x) {
  const Term hits = x.Flatten().Cast(DType::kBool).Cast(DType::kInt32);
  const absl::StatusOr<Sizes> count = x.writer().SizesIn(hits.Apply(kSum));
  if (!count.ok()) return {x.writer(), count.status()};
  return hits.Apply(kArgSort, {{"is_ascend", false}, {"k", Max(count->front(), 0)}});
}

Term CoordinatesOf(const Term& places, const Sizes& shape) {
  NetworkWriter& writer = places.writer();
  return places.Unsqueeze(1)
      .With(kFloorDivide, writer.SizeVector(StridesOf(shape)))
      .With(kFloorMod, writer.SizeVector(shape));
}

Term PlacesAt(const Term& coordinates, const Sizes& shape) {
  return (coordinates * coordinates.writer().SizeVector(StridesOf(shape))).Reduce(kSum, {-1});
}

Term IsWithin(const Term& coordinates, const Sizes& shape) {
  return ((coordinates >= 0) & (coordinates < coordinates.writer().SizeVector(shape)))
      .Reduce(kAll, {-1});
}

Term ScatterRows(const Term& data, const Term& places, const Term& updates,
                 std::string_view reduction) {
  if (!data.ok()) return data;
  Term list = places.Flatten();
  if (!list.ok()) return list;
  Sizes shape = data->sizes();
  shape[0] = list->sizes()[0];
  const Term rows = updates.Reshape(shape);
  if (shape[0] == 0) return data;
  if (reduction != "update") {
    return {data.writer(),
            data.writer().Call(
                kScatter, {data, list.AlongAxis(0, data->rank()).BroadcastTo(shape), rows},
                {{"axis", 0}, {"mode", "fast"}, {"reduction", std::string(reduction)}})};
  }
  const Term last = LastUpdates(list, data->sizes()[0]);
  // A row of zeros gives `take` something to read when there turn out to be no updates.
  const Term moved = rows.Pad(0, 0, shape[0].IsFixed() ? 0 : 1).Take(0, last);
  return (last >= 0).AlongAxis(0, data->rank()).Choose(moved, data);
}

}  // namespace hone::frontend
