// Sorting and searching.

#include <bit>

#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

// The first `count` elements in order, and their places.
std::vector<Term> FirstInOrder(const Term& x, int64_t axis, bool descends, const Size& count) {
  const Term keys = ElementTypeOf(x) == DType::kBool ? x.Cast(DType::kUInt8) : x;
  const Term places =
      keys.Apply(kArgSort, {{"axis", axis}, {"is_ascend", !descends}, {"k", count}});
  return {x.Gather(axis, places), places};
}

Value Sort(AtenCall& call) {
  const int64_t axis = call.Axis("dim", -1);
  const bool descends = call.op() == "topk" ? call.Flag("largest", true) : call.Flag("descending");
  const std::vector<Term> sorted =
      FirstInOrder(call.Vector(), axis, descends, call.OneSize("k", ShapeOf(call.Vector())[axis]));
  return call.op() == "argsort" ? Value(sorted[1]) : sorted;
}

Value KthValue(AtenCall& call) {
  const int64_t axis = call.Axis("dim", -1);
  const Size count = call.OneSize("k");
  std::vector<Term> results = FirstInOrder(call.Vector(), axis, false, count);
  for (Term& result : results)
    result = call.Flag("keepdim") ? result.Part(axis, count - 1, 1) : result.At(axis, count - 1);
  return results;
}

// The lower of two middle elements, or a NaN if there is one.
Value Median(AtenCall& call) {
  const Term x = call.Has("dim") ? call.Vector() : call.self().Flatten();
  const int64_t axis = call.Has("dim") ? call.Axis("dim") : 0;
  const Size middle = FloorDiv(ShapeOf(x)[axis] - 1, 2);
  const Term is_nan = x.With(kNotEqual, x);
  const Term place = is_nan.Reduce(kAny, {axis}, true)
                         .Choose(is_nan.Cast(DType::kUInt8).ArgMax(axis).Unsqueeze(axis),
                                 FirstInOrder(x, axis, false, middle + 1)[1].Part(axis, middle, 1));
  std::vector<Term> results = {x.Gather(axis, place), place};
  for (Term& result : results) result = call.Flag("keepdim") ? result : result.At(axis, 0);
  return results;
}

// How many of each sorted row come before each value. It finds that a bit at a time.
Term CountBefore(const Term& sorted, const Term& values, bool passes_equals) {
  const int64_t last = RankOf(sorted) - 1;
  const int64_t length = Must(FixedSize(ShapeOf(sorted).at(last), "a sorted row"));
  Term count =
      Term(values.writer(), values.writer().Scalar(DType::kInt64, 0)).BroadcastTo(ShapeOf(values));
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(length)); step > 0; step /= 2) {
    const Term probe = sorted.Take(last, count + (step - 1), last);
    const Term stops = passes_equals ? probe > values : probe >= values;
    count = (~stops & (count <= length - step)).Choose(count + step, count);
  }
  return count;
}

Value Search(AtenCall& call) {
  const int row = call.op() == "bucketize" ? 1 : 0;
  const DType type = CommonType(call[0], call[1]);
  Term sorted = Converted(call, call[row], type);
  if (call.Has("sorter")) sorted = sorted.Gather(RankOf(sorted) - 1, call.In("sorter"));
  return CountBefore(sorted, Converted(call, call[1 - row], type),
                     call.Flag("right") || call.Text("side") == "right");
}

Value IsAmong(AtenCall& call) {
  const DType type = CommonType(call[0], call[1]);
  const Term elements = Converted(call, call[0], type);
  const Term is_there = elements.Unsqueeze(RankOf(elements))
                            .Equals(Converted(call, call[1], type).Flatten())
                            .Reduce(kAny, {-1});
  return call.Flag("invert") ? ~is_there : is_there;
}

}  // namespace

std::vector<AtenOperator> Ordering() {
  return {
      {"sort argsort topk", Sort, "stable dim descending k largest sorted"},
      {"kthvalue", KthValue, "k dim keepdim"},
      {"median", Median, "dim keepdim"},
      {"searchsorted bucketize", Search, "self boundaries out_int32 right side sorter"},
      {"isin", IsAmong, "test_elements test_element assume_unique invert"},
  };
}

}  // namespace hone::frontend::torch
