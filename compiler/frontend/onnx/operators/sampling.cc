// The operators that read an image at coordinates, or within boxes, that are data.

#include <limits>
#include <string>

#include "compiler/frontend/formulas/resampling.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

ValueOr GridSample(NodeWriter& node) {
  const std::string mode = node.String("mode", "linear");
  const std::string padding = node.String("padding_mode", "zeros");
  return SampleAtGrid(node.In(0), node.In(1),
                      {.is_nearest = mode == "nearest",
                       .is_cubic = mode.ends_with("cubic"),
                       .repeats_edge = padding == "border",
                       .reflects = padding == "reflection",
                       .aligns_corners = node.Flag("align_corners")});
}

ValueOr AffineGrid(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Sizes shape, node.SizeList(1, "size"));
  return AffinePlaces(node.In(0), shape, node.Flag("align_corners"));
}

ValueOr RoiAlign(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 4));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 2));
  HONE_ASSIGN_OR_RETURN(const int64_t height, node.Positive("output_height", 1));
  HONE_ASSIGN_OR_RETURN(const int64_t width, node.Positive("output_width", 1));
  const bool is_centred = node.String("coordinate_transformation_mode",
                                      node.opset() < 16 ? "" : "half_pixel") == "half_pixel";
  const Term edges = node.In(1) * node.Float("spatial_scale", 1) - (is_centred ? 0.5 : 0);
  const Term start = edges.Part(1, 0, 2).Reverse(1);
  const Term length = edges.Part(1, 2, 2).Reverse(1) - start;
  const Term boxes = Concatenate({start, is_centred ? length : length.With(kMaximum, 1)}, 1);
  const Term images = node.In(2).Within(0, node.input(0).sizes()[0], "the batch index");
  return node
      .Of(node.Call(kPoolBoxes, {node.In(0).Transpose({0, 2, 3, 1}), boxes, images},
                    {{"bins", Ints{height, width}},
                     {"samples", node.Int("sampling_ratio", 0)},
                     {"mode", node.String("mode", "avg")}}))
      .Transpose({0, 3, 1, 2});
}

// [boxes, bins, elements]: whether a bin of a box covers an element of this axis.
Term BinCovers(NodeWriter& node, int64_t axis, int64_t bins) {
  const DType type = node.input(1).dtype();
  const auto edge = [&](int64_t k) {
    return (node.In(1).At(1, k - axis) * node.Float("spatial_scale", 1))
        .Apply(kRound)
        .AlongAxis(0, 3);
  };
  const Term length = (edge(4) - edge(2) + 1).With(kMaximum, 1) / bins;
  const Term bin = Count(node, bins, type).Unsqueeze(1);
  const Term place = Count(node, node.input(0).sizes()[2 + axis], type) - edge(2);
  return (place >= (bin * length).Apply(kFloor)) & (place < ((bin + 1) * length).Apply(kCeil));
}

ValueOr MaxRoiPool(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 4));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 2));
  HONE_ASSIGN_OR_RETURN(const Ints bins, node.Require<Ints>("pooled_shape"));
  if (bins.size() != 2) return InvalidError("its pooled_shape must have two sizes");
  const Term down = BinCovers(node, 0, bins[0]).Unsqueeze(1);
  const Term across = BinCovers(node, 1, bins[1]).Unsqueeze(1).Unsqueeze(1);
  const Term images =
      node.In(0).LookUp(0, node.In(1).At(1, 0).Cast(DType::kInt64), "the batch index");
  const Term rows = down.Unsqueeze(4).Choose(images.Unsqueeze(2), -kUnbounded).Reduce(kMax, {3});
  const Term maxima = across.Choose(rows.Unsqueeze(3), -kUnbounded).Reduce(kMax, {4});
  return (down.Reduce(kAny, {3}, true) & across.Reduce(kAny, {4})).Choose(maxima, 0);
}

}  // namespace

std::vector<OnnxOperator> OnnxSampling() {
  const OnnxAttributeRule align_corners = {"align_corners", kInt};
  const OnnxAttributeRule spatial_scale = {"spatial_scale", kFloat};
  return {
      {"AffineGrid", AffineGrid, 2, 2, {align_corners}},
      {"GridSample",
       InFloat32<GridSample>,
       2,
       2,
       {align_corners,
        {"mode", kString, "nearest linear bilinear cubic bicubic"},
        {"padding_mode", kString, "zeros border reflection"}}},
      {"MaxRoiPool", InFloat32<MaxRoiPool>, 2, 2, {{"pooled_shape", kInts}, spatial_scale}},
      {"RoiAlign",
       InFloat32<RoiAlign>,
       3,
       3,
       {{"coordinate_transformation_mode", kString, "half_pixel output_half_pixel"},
        {"mode", kString, "avg max"},
        {"output_height", kInt},
        {"output_width", kInt},
        {"sampling_ratio", kInt},
        spatial_scale}},
  };
}

}  // namespace hone::frontend
