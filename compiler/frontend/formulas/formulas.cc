#include "compiler/frontend/formulas/formulas.h"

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

Term PlacesOfNonZero(const Term& x) {
  Term hits = x.Flatten().Cast(DType::kBool);
  if (!hits.ok()) return hits;
  const absl::StatusOr<Sizes> count = x.writer().SizesIn(hits.Cast(DType::kInt32).Apply(kSum));
  if (!count.ok()) return {x.writer(), count.status()};
  return hits.Apply(kTruePlaces, {{"count", Max(count->front(), 0)}});
}

// An axis at a time, so that a fixed size divides as a constant.
Term CoordinatesOf(const Term& places, const Sizes& shape, int64_t axis) {
  if (shape.empty()) return places.Unsqueeze(axis).Part(axis, 0, 0);
  std::vector<Term> coordinates(shape.size(), places);
  for (size_t d = shape.size() - 1; d > 0; --d) {
    coordinates[d - 1] = coordinates[d].With(kDivide, shape[d]);
    coordinates[d] = coordinates[d] - coordinates[d - 1] * shape[d];
  }
  return Stack(coordinates, axis);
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
  return {
      data.writer(),
      data.writer().Call(kScatter, {data, list.AlongAxis(0, data->rank()).BroadcastTo(shape), rows},
                         {{"axis", 0}, {"mode", "fast"}, {"reduction", std::string(reduction)}})};
}

Term NonZeroDivisor(const Term& divisor) {
  return divisor.With(kCheckAll, divisor.With(kNotEqual, 0),
                      {{"what", "an integer is divided by zero"}});
}

Term Shifted(const Term& x, Op direction, const Term& count) {
  if (!x.ok()) return x;
  const int64_t width = 8 * ByteWidth(x->dtype());
  const Term is_inside = (count >= 0) & (count < width);
  if (direction == kRightShift && IsSigned(x->dtype()))
    return x.With(kRightShift, is_inside.Choose(count, width - 1));
  return is_inside.Choose(x.With(direction, count), 0);
}

Term ReplacePart(const Term& x, int64_t axis, const Size& first, const Term& part) {
  if (!x.ok() || !part.ok()) return x.ok() ? part : x;
  const Size& length = x->sizes()[axis];
  const Size end = first + part->sizes().at(axis);
  std::vector<Term> parts = {part};
  if (first != 0) parts.insert(parts.begin(), x.Part(axis, 0, first));
  if (end != length) parts.push_back(x.Part(axis, end, length - end));
  return Concatenate(parts, axis).Reshape(x->sizes());
}

}  // namespace hone::frontend
