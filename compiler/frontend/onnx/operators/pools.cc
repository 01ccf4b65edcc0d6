// Pools over windows and over whole images, and the inverse of a maximum pool.

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/onnx/operators/window.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

absl::StatusOr<SlidingWindow> ReadPoolWindow(const NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Ints kernel, node.Require<Ints>("kernel_shape"));
  return ReadOnnxWindow(node, kernel);
}

// With auto_pad, the specification's sizes are the same whether rounded up or down.
bool RoundsUp(const NodeWriter& node) {
  return node.Flag("ceil_mode") && node.String("auto_pad", "NOTSET") == "NOTSET";
}

ValueOr MaxPool(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const SlidingWindow window, ReadPoolWindow(node));
  HONE_ASSIGN_OR_RETURN(TypedValue maxima, PoolMaxima(node.In(0), window, RoundsUp(node)));
  if (!node.HasOutput(1)) return maxima;
  // The places are those in the whole input.
  const Term places =
      PlacesOfMaxima(node.In(0), window, node.Of(maxima), node.Flag("storage_order"));
  const Term starts =
      Count(node, maxima.sizes().Product(0, 2)).Unsqueeze(1) * window.input.Product();
  return node.Tuple({maxima, (places + starts).Reshape(maxima.sizes())});
}

ValueOr AveragePool(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const SlidingWindow window, ReadPoolWindow(node));
  return PoolAverages(node.In(0), window, RoundsUp(node), node.Flag("count_include_pad"));
}

Term Powers(NodeWriter& node) { return node.In(0).Apply(kAbs).With(kPower, node.Int("p", 2)); }

Term Root(NodeWriter& node, const Term& sums) {
  return sums.With(kPower, 1 / static_cast<double>(node.Int("p", 2)));
}

ValueOr LpPool(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const SlidingWindow window, ReadPoolWindow(node));
  return Root(node, PoolSums(Powers(node), window, RoundsUp(node)));
}

template <Op kOnImages, Op kReduction>
ValueOr GlobalPool(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3, kMaxRank));
  const int64_t rank = node.input(0).rank();
  return rank == 4 ? node.In(0).Apply(kOnImages)
                   : node.In(0).Reduce(kReduction, AxesFrom(2, rank), true);
}

ValueOr GlobalLpPool(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3, kMaxRank));
  return Root(node, Powers(node).Reduce(kSum, AxesFrom(2, node.input(0).rank()), true));
}

ValueOr MaxUnpool(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const SlidingWindow window, ReadPoolWindow(node));
  Sizes shape = node.input(0).sizes();
  for (int64_t k = 0; k < window.rank(); ++k)
    shape[2 + k] = (shape[2 + k] - 1) * window.strides[k] + window.Span(k) - window.pads[k] -
                   window.pads[window.rank() + k];
  if (node.HasInput(2) && !node.known().ElementsOf(node.input(2).id))
    HONE_RETURN_IF_ERROR(node.KnownInput(2, "output_shape").status());
  HONE_ASSIGN_OR_RETURN(const Sizes given, node.SizeList(2, "output_shape", shape));
  // ONNX's own tests and ONNX Runtime disagree on which of the two shapes the indices refer to.
  if (!std::ranges::equal(given, shape, std::not_fn(Differ)))
    return UnsupportedError("an output_shape other than that of the windows");
  return ScatterRows(node.In(0).Like(0).BroadcastTo({shape.Product()}),
                     node.In(1).Within(0, shape.Product()), node.In(0), "update")
      .Reshape(given);
}

}  // namespace

std::vector<OnnxOperator> OnnxPools() {
  const OnnxAttributeRule ceil_mode = {"ceil_mode", kInt};
  return {
      {"AveragePool", AveragePool, 1, 1, WithWindow({ceil_mode, {"count_include_pad", kInt}})},
      {"GlobalAveragePool", GlobalPool<kGlobalAvgPool2d, kMean>},
      {"GlobalLpPool", InFloat32<GlobalLpPool>, 1, 1, {{"p", kInt}}},
      {"GlobalMaxPool", GlobalPool<kGlobalMaxPool2d, kMax>},
      {"LpPool", InFloat32<LpPool>, 1, 1, WithWindow({ceil_mode, {"p", kInt}})},
      {"MaxPool", MaxPool, 1, 1, WithWindow({ceil_mode, {"storage_order", kInt}}), 2},
      {"MaxUnpool",
       MaxUnpool,
       2,
       3,
       {{"kernel_shape", kInts}, {"pads", kInts}, {"strides", kInts}}},
  };
}

}  // namespace hone::frontend
