// Pools over windows, and the inverse of a maximum pool.

#include <array>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

SlidingWindow ReadPoolWindow(AtenCall& call, const Term& x) {
  const Ints kernel = call.ForEachAxis("kernel_size", SpatialRank(call));
  return ReadWindow(call, ShapeOf(x), kernel, kernel);
}

Value MaxPool(AtenCall& call) {
  const Term x = WithBatch(call.self(), SpatialRank(call));
  const SlidingWindow window = ReadPoolWindow(call, x);
  const Term maxima = PoolMaxima(x, window, call.Flag("ceil_mode"));
  std::vector<Term> results = {BatchAsIn(call.self(), maxima)};
  if (call.IsUsed(1))
    results.push_back(PlacesOfMaxima(x, window, maxima).Reshape(ShapeOf(results[0])));
  return results;
}

Value AveragePool(AtenCall& call) {
  const Term x = WithBatch(call.self(), SpatialRank(call));
  const SlidingWindow window = ReadPoolWindow(call, x);
  const bool rounds_up = call.Flag("ceil_mode");
  if (!call.Has("divisor_override"))
    return BatchAsIn(call.self(),
                     PoolAverages(x, window, rounds_up, call.Flag("count_include_pad", true)));
  RefuseIf(!IsFloat(call.work_type()), "a divisor for integers");
  return BatchAsIn(call.self(), PoolSums(x, window, rounds_up) / call.Operand("divisor_override"));
}

Value AdaptivePool(AtenCall& call) {
  constexpr std::array kAverages = {kAdaptiveAvgPool1d, kAdaptiveAvgPool2d, kAdaptiveAvgPool3d};
  constexpr std::array kMaxima = {kAdaptiveMaxPool1d, kAdaptiveMaxPool2d, kAdaptiveMaxPool3d};
  const int64_t rank = SpatialRank(call);
  const bool is_maximum = call.op().starts_with("adaptive_max");
  const Term x = WithBatch(call.self(), rank);
  const Ints sizes = call.ForEachAxis("output_size", rank);
  return BatchAsIn(call.self(), sizes == Ints{1, 1}
                                    ? x.Apply(is_maximum ? kGlobalMaxPool2d : kGlobalAvgPool2d)
                                    : x.Apply((is_maximum ? kMaxima : kAverages)[rank - 1],
                                              {{"output_size", sizes}}));
}

Value MaxUnpool(AtenCall& call) {
  const Sizes plane = call.SizeList("output_size");
  const int64_t rank = RankOf(call.self());
  const int64_t outer = rank - std::ssize(plane);
  const Sizes rows = Merged(ShapeOf(call.self()), outer, rank);
  const Term zeros = call.Filled(Replaced(rows, outer, outer + 1, {plane.Product()}), 0);
  const Term places = call.In("indices").Reshape(rows).Within(0, plane.Product());
  return call
      .Of(call.Call(kScatter, {zeros, places, call.self().Reshape(rows)},
                    {{"axis", outer}, {"mode", "fast"}}))
      .Reshape(Replaced(rows, outer, outer + 1, plane));
}

}  // namespace

std::vector<AtenOperator> Pools() {
  return {
      {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
       "max_pool3d_with_indices",
       MaxPool, "kernel_size stride padding dilation ceil_mode"},
      {"avg_pool1d avg_pool2d avg_pool3d", AveragePool,
       "kernel_size stride padding ceil_mode count_include_pad divisor_override"},
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
       "_adaptive_avg_pool3d",
       AdaptivePool, "output_size"},
      {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", AdaptivePool, "output_size"},
      {"max_unpool2d max_unpool3d", MaxUnpool, "indices output_size stride padding"},
  };
}

}  // namespace hone::frontend::torch
