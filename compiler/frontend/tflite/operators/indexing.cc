// The operators that read or write at indices. No index may be negative.

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/tflite/integers.h"
#include "compiler/frontend/tflite/operators.h"

namespace hone::frontend::tflite {
namespace {

using enum Op;

// A quantised table is widened only after its rows are picked.
Term Picked(LiteCall& call, int table, int64_t axis, const Term& places, int64_t batch_axes) {
  const TensorInfo& info = call.input(table);
  const Term checked = places.Within(0, ShapeOf(call.In(table)).at(axis));
  Term rows = call.In(table).Take(axis, checked, batch_axes);
  if (!info.IsQuantized() || call.output().IsQuantized()) return rows;
  if (info.scaling.scales.size() == 1) return ToReals(rows, info.scaling);
  RefuseIf(info.scaling.axis != 0 || axis != 0, "scales along another axis than the first");
  const Term ones =
      call.Of(call.Scalar(DType::kInt8, 1)).BroadcastTo({std::ssize(info.scaling.scales)});
  const Term scales = ToReals(ones, info.scaling).Take(0, checked);
  return rows.Cast(DType::kFloat32) *
         scales.Apply(kExpandDims,
                      {{"axis", RankOf(places)}, {"num_newaxis", RankOf(rows) - RankOf(places)}});
}

Results Gather(LiteCall& call) {
  enum : uint8_t { kAxis, kBatchAxes };
  return Picked(call, 0, call.Axis(call.Int(kAxis)), call.In(1), call.Int(kBatchAxes));
}

// The shape with its indexed axes as one, and the places there.
std::pair<Sizes, Term> IndexedRows(const Term& indices, Sizes shape) {
  const int64_t last = RankOf(indices) - 1;
  const int64_t depth = Must(FixedSize(ShapeOf(indices).at(last), "an index"));
  Expect(depth >= 1 && depth <= std::ssize(shape), "its indices do not suit its data");
  Term places = indices.At(last, 0).Cast(DType::kInt64).Within(0, shape[0]);
  for (int64_t k = 1; k < depth; ++k)
    places = places * shape[k] + indices.At(last, k).Cast(DType::kInt64).Within(0, shape[k]);
  shape[depth - 1] = shape.Product(0, depth);
  shape.erase(shape.begin(), shape.begin() + depth - 1);
  return {shape, places};
}

Results GatherNd(LiteCall& call) {
  const auto [shape, places] = IndexedRows(call.In(1), ShapeOf(call.In(0)));
  return call.In(0).Reshape(shape).Take(0, places);
}

Results ScatterNd(LiteCall& call) {
  const Sizes whole = call.SizeList(2);
  const auto [shape, places] = IndexedRows(call.In(0), whole);
  return ScatterRows(call.In(1).Like(0).BroadcastTo(shape), places, call.In(1), "add")
      .Reshape(whole);
}

Results OneHot(LiteCall& call) {
  const int64_t rank = RankOf(call.In(0)) + 1;
  const int64_t axis = Must(ResolveAxis(call.Int(0), rank));
  return call.In(0)
      .Cast(DType::kInt64)
      .Unsqueeze(axis)
      .Equals(Count(call, call.SizeList(1).at(0)).AlongAxis(axis, rank))
      .Choose(call.In(2), call.In(3));
}

Results TopK(LiteCall& call) {
  const int64_t axis = call.Axis(-1);
  const Term places = call.In(0).Apply(
      kArgSort, {{"axis", axis}, {"is_ascend", false}, {"k", call.SizeList(1).at(0)}});
  return {call.In(0).Gather(axis, places), places};
}

// A row whose segment is negative is left out.
Results SegmentSum(LiteCall& call) {
  const Term segments = call.In(1).Cast(DType::kInt64);
  Sizes shape = ShapeOf(call.In(0));
  Expect(RankOf(segments) >= 1 && RankOf(segments) <= std::ssize(shape),
         "its segments do not suit its data");
  shape.erase(shape.begin(), shape.begin() + RankOf(segments) - 1);
  shape[0] = call.Has(2) ? call.SizeList(2).at(0)
                         : Max(Must(call.SizesIn(segments.Apply(kMax)))[0] + 1, 0);
  const Term places =
      (segments < 0).Choose(shape[0], segments.Within(-kMaxElements, shape[0], "the segment"));
  return ScatterRows(call.In(0).Like(0).BroadcastTo(shape), places, call.In(0), "add");
}

}  // namespace

std::vector<LiteOperator> Indexing() {
  using enum LiteOperator::Kind;
  return {
      {"GATHER", Gather, kOwn, 2},
      {"EMBEDDING_LOOKUP",
       [](LiteCall& call) -> Results { return Picked(call, 1, 0, call.In(0), 0); }, kOwn},
      {"GATHER_ND", GatherNd, kMoves},
      {"SCATTER_ND", ScatterNd},
      {"ONE_HOT", OneHot, kMoves, 1},
      {"TOPK_V2", TopK, kMoves},
      {"WHERE",
       [](LiteCall& call) -> Results {
         return CoordinatesOf(PlacesOfNonZero(call.In(0)), ShapeOf(call.In(0)));
       }},
      {"SEGMENT_SUM UNSORTED_SEGMENT_SUM", SegmentSum},
  };
}

}  // namespace hone::frontend::tflite
