// Convolutions: plain, transposed and deformable, and the folding of columns into an image.

#include <string>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/resampling.h"
#include "compiler/frontend/formulas/transposed_convolution.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/onnx/operators/window.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

absl::StatusOr<Ints> KernelOfWeights(const NodeWriter& node) {
  const TypedValue& weights = node.input(1);
  if (weights.rank() < 3) return InvalidError("its weights must have rank 3 or more");
  HONE_RETURN_IF_ERROR(FixedSize(weights.sizes().Product(2, weights.rank()), "a kernel").status());
  Ints kernel(weights.shape().begin() + 2, weights.shape().end());
  if (node.IntList("kernel_shape", kernel) != kernel) {
    return InvalidError("its kernel_shape does not fit weights of shape ",
                        ListText(weights.sizes()));
  }
  return kernel;
}

ValueOr AddBias(NodeWriter& node, const ValueOr& result, int index = 2) {
  return node.HasInput(index) ? node.Call(kBiasAdd, {result, node.input(index)}) : result;
}

ValueOr Conv(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Ints kernel, KernelOfWeights(node));
  HONE_ASSIGN_OR_RETURN(const SlidingWindow window, ReadOnnxWindow(node, kernel));
  return AddBias(node, Convolve(node.In(0), node.In(1), window, node.Int("group", 1)));
}

absl::StatusOr<std::vector<TransposedAxis>> ReadTransposedAxes(const NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Ints kernel, KernelOfWeights(node));
  HONE_ASSIGN_OR_RETURN(const Sizes input, SpatialSizes(node));
  HONE_ASSIGN_OR_RETURN(const SlidingWindow window, ReadExplicitWindow(node, input, kernel));
  const int64_t rank = window.rank();
  const Ints extra = node.IntList("output_padding", Ints(rank, 0));
  Ints sizes = node.IntList("output_shape", {});
  if (std::ssize(sizes) == rank + 2) sizes.erase(sizes.begin(), sizes.begin() + 2);
  if (input.Product() == 0) return InvalidError("its input is empty");
  HONE_RETURN_IF_ERROR(CheckWindowList("output_padding", extra, rank, 0));
  if (!sizes.empty()) HONE_RETURN_IF_ERROR(CheckWindowList("output_shape", sizes, rank, 1));
  const std::string mode = node.String("auto_pad", "NOTSET");
  std::vector<TransposedAxis> axes;
  for (int64_t k = 0; k < rank; ++k) {
    const int64_t stride = window.strides[k];
    const Size whole = (input[k] - 1) * stride + window.Span(k) + extra[k];
    int64_t first = window.pads[k].value();
    Size outputs = whole - first - window.pads[rank + k];
    if (!sizes.empty() || mode.starts_with("SAME")) {
      outputs = sizes.empty() ? input[k] * stride : sizes[k];
      HONE_ASSIGN_OR_RETURN(const int64_t cut,
                            FixedSize(Max(whole - outputs, 0), "output_shape, on an input"));
      first = mode == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    }
    if (outputs.IsAtMost(0))
      return InvalidError("pads=", ListText(window.pads), " leave no output");
    axes.push_back({stride, window.dilations[k], first, outputs});
  }
  return axes;
}

ValueOr ConvTranspose(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const std::vector<TransposedAxis> axes, ReadTransposedAxes(node));
  const TypedValue& x = node.input(0);
  const TypedValue& weights = node.input(1);
  HONE_RETURN_IF_ERROR(FixedSize(weights.sizes().Product(), "a kernel").status());
  const int64_t channels = weights.shape()[0];
  const int64_t groups = node.Int("group", 1);
  if (groups < 1 || groups > channels || channels % groups != 0 || Differ(x.sizes()[1], channels)) {
    return InvalidError("group=", groups, " and weights of shape ", ListText(weights.sizes()),
                        " do not fit ", x.sizes()[1], " input channels");
  }
  return AddBias(node, TransposedConvolution(node, x, weights, groups, axes));
}

// Samples a column for each window, and multiplies.
ValueOr DeformConv(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Ints kernel, KernelOfWeights(node));
  HONE_ASSIGN_OR_RETURN(const SlidingWindow window, ReadOnnxWindow(node, kernel));
  HONE_ASSIGN_OR_RETURN(const int64_t groups, node.Positive("group", 1));
  HONE_ASSIGN_OR_RETURN(const int64_t offset_groups, node.Positive("offset_group", 1));
  Sizes shape = node.input(0).sizes();
  const Size batch = shape[0];
  const Size taps = Sizes(kernel).Product();
  Sizes outputs = window.Outputs();
  const Size windows = outputs.Product();
  shape[0] *= offset_groups;
  shape[1] = FloorDiv(shape[1], offset_groups);
  const Term sources =
      node.In(2).Reshape({shape[0], taps, window.rank(), windows}) +
      window.TapCoordinates(node, outputs).Transpose({1, 2, 0}).Cast(node.input(2).dtype());
  std::vector<std::vector<Tap>> axes;
  for (int64_t k = 0; k < window.rank(); ++k) axes.push_back(TapsAround(sources.At(2, k), {}));
  Term columns = Interpolate(node.In(0).Reshape(shape), axes);
  if (node.HasInput(4)) columns = columns * node.In(4).Reshape({shape[0], 1, taps, windows});
  const Sizes& weights = node.input(1).sizes();
  outputs.insert(outputs.begin(), {batch, weights[0]});
  const Term product =
      node.In(1)
          .Reshape({groups, FloorDiv(weights[0], groups), weights[1] * taps})
          .With(kMatmul, columns.Reshape({batch, groups, weights[1] * taps, windows}));
  return AddBias(node, product.Reshape(outputs), 3);
}

ValueOr Col2Im(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3));
  HONE_ASSIGN_OR_RETURN(const Sizes image, node.SizeList(1, "image_shape"));
  HONE_ASSIGN_OR_RETURN(const Ints block, node.KnownInts(2, "block_shape"));
  HONE_ASSIGN_OR_RETURN(const SlidingWindow window, ReadExplicitWindow(node, image, block));
  return FoldColumns(node.In(0), window);
}

}  // namespace

std::vector<OnnxOperator> OnnxConvolutions() {
  const OnnxAttributeRule group = {"group", kInt};
  return {
      {"Col2Im", Col2Im, 3, 3, {{"dilations", kInts}, {"pads", kInts}, {"strides", kInts}}},
      {"Conv", Conv, 2, 3, WithWindow({group})},
      {"ConvTranspose", ConvTranspose, 2, 3,
       WithWindow({group, {"output_padding", kInts}, {"output_shape", kInts}})},
      {"DeformConv", InFloat32<DeformConv>, 3, 5, WithWindow({group, {"offset_group", kInt}})},
  };
}

}  // namespace hone::frontend
