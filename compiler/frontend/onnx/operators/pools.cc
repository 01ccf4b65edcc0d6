// Pools over windows and over whole images, and the inverse of a maximum pool.

#include <array>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/onnx/operators/window.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// The core operator for 1, 2 and 3 spatial dimensions.
using OpByRank = std::array<Op, 3>;
constexpr OpByRank kMaxima = {kMaxPool1d, kMaxPool2d, kMaxPool3d};
constexpr OpByRank kAverages = {kAvgPool1d, kAvgPool2d, kAvgPool3d};

absl::StatusOr<OnnxWindow> ReadPoolWindow(const NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Ints kernel, node.Require<Ints>("kernel_shape"));
  return ReadOnnxWindow(node, kernel);
}

// With auto_pad, the specification's sizes are the same whether rounded up or down.
bool RoundsUp(const NodeWriter& node) {
  return node.Flag("ceil_mode") && node.String("auto_pad", "NOTSET") == "NOTSET";
}

Term Pool(const Term& x, const OpByRank& ops, const OnnxWindow& window, bool rounds_up,
          const Attribute& counts_padding = {}) {
  Attributes attributes = window.ToAttributes();
  attributes.Set("pool_size", window.kernel);
  attributes.Set("ceil_mode", rounds_up);
  attributes.Set("count_include_pad", counts_padding);
  return x.Apply(ops[window.rank() - 1], attributes);
}

// The place in the whole input of each window's first maximum.
ValueOr PlacesOfMaxima(NodeWriter& node, const OnnxWindow& window, const TypedValue& maxima) {
  const Sizes outputs(maxima.sizes().begin() + 2, maxima.sizes().end());
  const Size planes = maxima.sizes().Product(0, 2);
  const Term coordinates = window.TapCoordinates(node, outputs);
  const Term places = PlacesAt(coordinates, window.input);
  const Term taps = node.In(0).Reshape({planes, window.input.Product()}).Take(1, places);
  const Term wins = IsWithin(coordinates, window.input) &
                    ~(taps < node.Reshape(maxima, {planes, outputs.Product(), 1}));
  const Term stored =
      node.Flag("storage_order")
          ? PlacesAt(coordinates.Reverse(2), Sizes(window.input.rbegin(), window.input.rend()))
          : places;
  const Term winners =
      stored.Take(1, wins.Cast(DType::kInt32).ArgMax(2).Transpose({1, 0}), 1).Transpose({1, 0});
  return (winners + Count(node, planes).Unsqueeze(1) * window.input.Product())
      .Reshape(maxima.sizes());
}

ValueOr MaxPool(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const OnnxWindow window, ReadPoolWindow(node));
  HONE_ASSIGN_OR_RETURN(const TypedValue maxima, Pool(node.In(0), kMaxima, window, RoundsUp(node)));
  return node.HasOutput(1) ? node.Tuple({maxima, PlacesOfMaxima(node, window, maxima)}) : maxima;
}

ValueOr AveragePool(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const OnnxWindow window, ReadPoolWindow(node));
  return Pool(node.In(0), kAverages, window, RoundsUp(node), node.Flag("count_include_pad"));
}

Term Powers(NodeWriter& node) { return node.In(0).Apply(kAbs).With(kPower, node.Int("p", 2)); }

Term Root(NodeWriter& node, const Term& sums) {
  return sums.With(kPower, 1 / static_cast<double>(node.Int("p", 2)));
}

// Pads for the last window too, so that every average is over the same count.
ValueOr LpPool(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(OnnxWindow window, ReadPoolWindow(node));
  HONE_ASSIGN_OR_RETURN(const TypedValue shaped, Pool(node.In(0), kMaxima, window, RoundsUp(node)));
  for (int64_t k = 0; k < window.rank() && RoundsUp(node); ++k) {
    window.pads[window.rank() + k] = Max((shaped.sizes()[2 + k] - 1) * window.strides[k] +
                                             window.Span(k) - window.pads[k] - window.input[k],
                                         0);
  }
  return Root(node,
              Pool(Powers(node), kAverages, window, false, true) * Sizes(window.kernel).Product());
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
  HONE_ASSIGN_OR_RETURN(const OnnxWindow window, ReadPoolWindow(node));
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
