// Resizing, one axis at a time. Where the sizes are fixed, the passes fold its tables.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "compiler/frontend/formulas/resampling.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

struct ResizedAxis {
  int64_t axis;
  int64_t place;  // Among the node's axes.
  Size from;
  Size to;
  std::optional<Term> scale = {};  // A float32, if the model gives scales rather than sizes.
  std::optional<double> known_scale = {};  // Either way.
};

// Before opset 11 there was no choice.
std::string CoordinateMode(const NodeWriter& node) {
  return node.String("coordinate_transformation_mode",
                     node.opset() < 11 ? "asymmetric" : "half_pixel");
}

// Where in the input each of the output's elements lies.
Term Sources(NodeWriter& node, const ResizedAxis& resized) {
  const std::string mode = CoordinateMode(node);
  if (mode != "tf_crop_and_resize")
    return SourcePlaces(node, mode, resized.from, resized.to, resized.scale);
  const Term index = Count(node, resized.to, DType::kFloat64);
  const Term roi = node.In(1)
                       .Cast(DType::kFloat64)
                       .Apply(kReshape, {{"newshape", Ints{2, -1}}})
                       .At(1, resized.place);
  const Term share = (index.Like(resized.to) > 1).Choose(index / (resized.to - 1), 0.5);
  return (roi.At(0, 0) + share * (roi.At(0, 1) - roi.At(0, 0))) * (resized.from - 1);
}

Term Nearest(const NodeWriter& node, const ResizedAxis& resized, const Term& sources) {
  if (node.opset() >= 11)
    return NearestPlaces(sources, node.String("nearest_mode", "round_prefer_floor"));
  return (sources.Like(resized.to) < resized.from)
      .Choose(sources.Apply(kCeil), sources.Apply(kFloor));
}

// Against aliasing, the filter is as much wider as the axis shrinks.
ValueOr ResampleSmoothly(NodeWriter& node, const Term& x, const ResizedAxis& resized,
                         const Term& sources, const Filter& filter) {
  const Term shrinking = resized.scale ? 1 / resized.scale->Cast(DType::kFloat64)
                                       : sources.Like(resized.from) / Max(resized.to, 1);
  // With a scale, `to` was rounded down, so this is no less than the filter needs.
  const Size reach = CeilDiv(Max(resized.from, resized.to) * filter.Reach(), Max(resized.to, 1));
  return ResampleAxisWidely(x, resized.axis, sources, filter, node.Flag("exclude_outside"),
                            shrinking.With(kMaximum, 1), Max(reach, 1));
}

ValueOr ResizeAxis(NodeWriter& node, const Term& x, const ResizedAxis& resized) {
  const std::string mode = CoordinateMode(node);
  const bool crops = mode == "tf_crop_and_resize";
  if (!crops && resized.to == resized.from && (!resized.scale || resized.known_scale == 1))
    return x;
  if (resized.from == 0 || resized.to.IsAtMost(-1))
    return InvalidError("cannot resize ", resized.from, " elements to ", resized.to);
  // ONNX's own tests and ONNX Runtime disagree on what this means.
  if (crops && resized.scale) return UnsupportedError("tf_crop_and_resize with scales");
  const Term sources = Sources(node, resized);
  if (node.String("mode", "nearest") == "nearest")
    return x.Take(resized.axis, Nearest(node, resized, sources).Cast(DType::kInt64));
  const Filter filter = {node.String("mode", "") == "cubic", node.Float("cubic_coeff_a", -0.75)};
  if (node.Flag("antialias") && !(resized.known_scale >= 1))
    return ResampleSmoothly(node, x, resized, sources, filter);
  return ResampleAxis(x, resized.axis, sources, filter, node.Flag("exclude_outside"));
}

// Upsample took them as an attribute before opset 9, and `roi` came before them in opset 11.
Term Scales(NodeWriter& node) {
  const auto* scales = node.Find<std::vector<double>>("scales");
  if (scales == nullptr) return node.In(node.opset() < 11 ? 1 : 2).Cast(DType::kFloat32);
  return node.Of(node.Constant(Array::FromFloats(DType::kFloat32, {std::ssize(*scales)}, *scales)));
}

absl::Status ApplyScale(NodeWriter& node, const Term& scales, ResizedAxis& resized) {
  resized.scale = scales.At(0, resized.place);
  if (node.known().IsAtHand(scales->id)) {
    HONE_ASSIGN_OR_RETURN(const Array values, node.known().Evaluate(scales->id));
    const double scale = values.GetFloat(resized.place);
    const double length =
        static_cast<float>(resized.from.AsInt().value_or(1)) * static_cast<float>(scale);
    if (!(scale > 0 && length <= static_cast<double>(kMaxElements)))
      return InvalidError("it has a scale of ", scale);
    resized.known_scale = scale;
    resized.to = scale == std::floor(scale) ? resized.from * static_cast<int64_t>(scale)
                                            : static_cast<int64_t>(length);
    if (resized.from.IsFixed() || scale == std::floor(scale)) return absl::OkStatus();
  }
  HONE_ASSIGN_OR_RETURN(const Sizes length,
                        node.SizesIn((*resized.scale * resized.from).Cast(DType::kInt64)));
  resized.to = length[0];
  return absl::OkStatus();
}

// All axes take the smallest or the largest of their scales.
absl::Status KeepAspectRatio(NodeWriter& node, bool takes_largest, std::vector<ResizedAxis>& axes) {
  std::vector<double> scales;
  for (const ResizedAxis& resized : axes) {
    if (!resized.known_scale)
      return UnsupportedError(
          "keep_aspect_ratio_policy on sizes that vary; --input-shapes may fix them");
    scales.push_back(*resized.known_scale);
  }
  const double scale = takes_largest ? std::ranges::max(scales) : std::ranges::min(scales);
  for (ResizedAxis& resized : axes) {
    resized.to =
        static_cast<int64_t>(std::llround(scale * static_cast<double>(resized.from.value())));
    resized.scale = node.Of(node.Scalar(DType::kFloat32, scale));
    resized.known_scale = scale;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ResizedAxis>> ReadAxes(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Ints axes,
                        ResolveAxes(node.IntList("axes", FirstIntegers(x.rank())), x.rank()));
  HONE_ASSIGN_OR_RETURN(const Sizes sizes, node.SizeList(3, "sizes", Sizes{}));
  const Term scales = sizes.empty() ? Scales(node) : node.In(3);
  if (!scales.ok() || scales->rank() != 1 || Differ(scales->sizes()[0], std::ssize(axes)))
    return InvalidError("it needs one scale or size for each axis");
  std::vector<ResizedAxis> all;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    ResizedAxis& resized =
        all.emplace_back(axes[i], i, x.sizes()[axes[i]], sizes.empty() ? 0 : sizes[i]);
    if (sizes.empty()) {
      HONE_RETURN_IF_ERROR(ApplyScale(node, scales.Reshape({std::ssize(axes)}), resized));
    } else if (resized.from.AsInt() > 0 && resized.to.IsFixed()) {
      resized.known_scale =
          static_cast<double>(resized.to.value()) / static_cast<double>(resized.from.value());
    }
  }
  const std::string policy = node.String("keep_aspect_ratio_policy", "stretch");
  if (policy != "stretch" && !sizes.empty())
    HONE_RETURN_IF_ERROR(KeepAspectRatio(node, policy == "not_smaller", all));
  return all;
}

ValueOr Resize(NodeWriter& node) {
  const DType type = node.input(0).dtype();
  const bool rounds = !IsFloat(type) && node.String("mode", "nearest") != "nearest";
  HONE_ASSIGN_OR_RETURN(const std::vector<ResizedAxis> axes, ReadAxes(node));
  Term x = node.In(0).Cast(rounds ? DType::kFloat64 : type);
  // From the last axis, so that the earlier ones then copy whole rows.
  for (size_t i = axes.size(); i-- > 0;) x = node.Of(ResizeAxis(node, x, axes[i]));
  for (const ResizedAxis& resized : axes) {
    if (CoordinateMode(node) != "tf_crop_and_resize") break;
    const Term sources = Sources(node, resized).AlongAxis(resized.axis, node.input(0).rank());
    x = ((sources < 0) | (sources > resized.from - 1))
            .Choose(node.Float("extrapolation_value", 0), x);
  }
  return (rounds ? x.Apply(kRoundEven) : x).Cast(type);
}

}  // namespace

std::vector<OnnxOperator> OnnxResizes() {
  return {
      {"Resize",
       InFloat32<Resize>,
       1,
       4,
       {{"mode", kString, "nearest linear cubic"},
        {"antialias", kInt},
        {"axes", kInts},
        {"coordinate_transformation_mode", kString,
         "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
         "tf_half_pixel_for_nn tf_crop_and_resize"},
        {"keep_aspect_ratio_policy", kString, "stretch not_larger not_smaller"},
        {"nearest_mode", kString, "round_prefer_floor round_prefer_ceil floor ceil"},
        {"cubic_coeff_a", kFloat},
        {"exclude_outside", kInt},
        {"extrapolation_value", kFloat}}},
      {"Upsample",
       InFloat32<Resize>,
       1,
       2,
       {{"mode", kString, "nearest linear bilinear"}, {"scales", kFloats}}},
  };
}

}  // namespace hone::frontend
