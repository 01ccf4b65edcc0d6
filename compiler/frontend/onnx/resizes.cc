// Nearest and linear resizing, one axis at a time, through tables of indices.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/graph/type.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone {
namespace {

using enum OnnxAttributeRule::Kind;

struct ResizedAxis {
  int64_t axis;
  int64_t from;
  int64_t to;
  std::optional<float> scale;  // If the model gives scales rather than sizes.

  // The resized length before it is rounded down.
  double ExactLength() const {
    return scale ? static_cast<float>(from) * *scale : static_cast<double>(to);
  }
  double Unscale(double position) const {
    return scale ? static_cast<float>(position) / *scale
                 : position * static_cast<double>(from) / static_cast<double>(to);
  }
};

// Where in the input the output's element `index` lies.
double SourcePosition(const ResizedAxis& resized, std::string_view mode, int64_t index) {
  const auto position = static_cast<double>(index);
  const auto from = static_cast<double>(resized.from);
  const auto to = static_cast<double>(resized.to);
  if (mode == "asymmetric") return resized.Unscale(position);
  if (mode == "align_corners") return resized.to > 1 ? position * (from - 1) / (to - 1) : 0;
  if (mode == "pytorch_half_pixel" && resized.to == 1) return 0;
  const double offset =
      mode == "half_pixel_symmetric" ? from / 2 * (1 - to / resized.ExactLength()) : 0;
  return offset + resized.Unscale(position + 0.5) - 0.5;
}

double RoundPosition(std::string_view mode, double position) {
  if (mode == "floor") return std::floor(position);
  if (mode == "ceil") return std::ceil(position);
  return mode == "round_prefer_ceil" ? std::floor(position + 0.5) : std::ceil(position - 0.5);
}

ValueOr ResizeAxis(NodeWriter& node, const TypedValue& x, const ResizedAxis& resized) {
  if (resized.to == resized.from && resized.scale.value_or(1) == 1) return x;
  if (resized.from == 0 || resized.to < 0)
    return InvalidError("cannot resize ", resized.from, " elements to ", resized.to);
  HONE_RETURN_IF_ERROR(CheckTableSize(resized.to));
  const bool linear = node.String("mode", "nearest") == "linear";
  if (linear && !IsFloat(x.dtype())) return UnsupportedError("mode=linear on integers");
  // Before opset 11 there was no choice of these two.
  const bool old = node.opset() < 11;
  const std::string coordinates =
      node.String("coordinate_transformation_mode", old ? "asymmetric" : "half_pixel");
  const char* old_rounding = resized.to < resized.from ? "ceil" : "floor";
  const std::string rounding =
      linear ? "floor" : node.String("nearest_mode", old ? old_rounding : "round_prefer_floor");
  if (coordinates == "align_corners" && resized.ExactLength() != static_cast<double>(resized.to)) {
    // ONNX's own tests and ONNX Runtime disagree on what this means.
    return UnsupportedError("align_corners and scales that give a fractional size");
  }

  Array indices(DType::kInt64, {resized.to});
  Array weights(linear ? x.dtype() : DType::kFloat32, {resized.to});
  for (int64_t i = 0; i < resized.to; ++i) {
    const double position = std::clamp(SourcePosition(resized, coordinates, i), 0.0,
                                       static_cast<double>(resized.from - 1));
    const double index = RoundPosition(rounding, position);
    indices.SetInt(i, static_cast<int64_t>(index));
    weights.SetFloat(i, position - index);
  }
  const auto take = [&](const ValueOr& at) {
    return node.Call(Op::kTake, {x, at}, {{"axis", resized.axis}, {"mode", "clip"}});
  };
  const TypedValue lower = node.Constant(indices);
  if (!linear) return take(lower);
  const ValueOr weight = node.AlongAxis(node.Constant(weights), resized.axis, x.rank());
  return node.Call(
      Op::kAdd, {node.Call(Op::kMultiply, {take(lower), node.Call(Op::kSubtract, {1.0, weight})}),
                 node.Call(Op::kMultiply, {take(node.Call(Op::kAdd, {lower, 1.0})), weight})});
}

// Upsample took them as an attribute before opset 9, and `roi` came before them in opset 11.
absl::StatusOr<std::vector<double>> Scales(NodeWriter& node) {
  if (const auto* scales = node.Find<std::vector<double>>("scales")) return *scales;
  HONE_ASSIGN_OR_RETURN(const Array array, node.KnownInput(node.opset() < 11 ? 1 : 2, "scales"));
  std::vector<double> scales(array.size());
  for (int64_t i = 0; i < array.size(); ++i) scales[i] = array.GetFloat(i);
  return scales;
}

ValueOr Resize(NodeWriter& node) {
  TypedValue x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Ints axes,
                        ResolveOnnxAxes(node.IntList("axes", FirstIntegers(x.rank())), x.rank()));
  HONE_ASSIGN_OR_RETURN(const Ints sizes, node.KnownInts(3, "sizes", Ints{}));
  std::vector<double> scales;
  if (sizes.empty()) {
    HONE_ASSIGN_OR_RETURN(scales, Scales(node));
  }
  if (sizes.size() + scales.size() != axes.size())
    return InvalidError("it needs one scale or size for each axis");
  // From the last axis, so that the earlier ones then copy whole rows.
  for (size_t i = axes.size(); i-- > 0;) {
    ResizedAxis resized = {axes[i], x.shape()[axes[i]], sizes.empty() ? 0 : sizes[i], std::nullopt};
    if (sizes.empty()) {
      resized.scale = static_cast<float>(scales[i]);
      const bool sensible =
          scales[i] > 0 && resized.ExactLength() <= static_cast<double>(kMaxElements);
      if (!sensible) return InvalidError("it has a scale of ", scales[i]);
      resized.to = scales[i] == 1 ? resized.from : static_cast<int64_t>(resized.ExactLength());
    }
    HONE_ASSIGN_OR_RETURN(x, ResizeAxis(node, x, resized));
  }
  return x;
}

}  // namespace

std::vector<OnnxOperator> OnnxResizes() {
  const OnnxAttributeRule mode = {"mode", kString, "nearest linear"};
  return {
      {"Resize",
       Resize,
       1,
       4,
       {mode,
        {"antialias", kInt, "0"},
        {"axes", kInts},
        {"coordinate_transformation_mode", kString,
         "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"},
        {"keep_aspect_ratio_policy", kString, "stretch"},
        {"nearest_mode", kString, "round_prefer_floor round_prefer_ceil floor ceil"},
        // These change nothing in the modes above.
        {"cubic_coeff_a", kFloat},
        {"exclude_outside", kInt},
        {"extrapolation_value", kFloat}}},
      {"Upsample", Resize, 1, 2, {mode, {"scales", kFloats}}},
  };
}

}  // namespace hone
