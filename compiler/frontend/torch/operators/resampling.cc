// Resizing, one axis at a time, and sampling at a grid.

#include "compiler/frontend/formulas/resampling.h"

#include <array>

#include "absl/strings/match.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

struct Resized {
  int64_t axis;
  Size from;
  Size to;
  std::optional<double> scale;  // If the model gives one, it stands for to / from.
};

Resized ReadResized(AtenCall& call, int64_t k) {
  constexpr std::array kScaleNames = {"scales_d", "scales_h", "scales_w"};
  const int64_t rank = SpatialRank(call);
  Resized resized = {.axis = 2 + k, .from = ShapeOf(call.self()).at(2 + k)};
  const Value& scale = call.Has("scale_factors")
                           ? call["scale_factors"].items.at(k)
                           : call[rank == 1 ? "scales" : kScaleNames.at(3 - rank + k)];
  RefuseIf(!scale.IsNone() && !scale.KnownNumber(), "a scale that only the run knows");
  if (scale.KnownNumber() > 0) resized.scale = scale.KnownNumber();
  if (call.Has("output_size")) {
    resized.to = call.SizeList("output_size").at(k);
  } else if (const double factor = resized.scale.value_or(0);
             factor == std::floor(factor) && factor <= INT32_MAX) {
    resized.to = resized.from * static_cast<int64_t>(factor);
  } else {
    resized.to =
        ApplyToNumbers(call, "trunc", {ApplyToNumbers(call, "mul", {resized.from, scale})}).integer;
  }
  Expect(!resized.from.IsAtMost(0) && !resized.to.IsAtMost(0), "it cannot resize ", resized.from,
         " elements to ", resized.to);
  return resized;
}

// In float32, whose rounding decides which element some places fall on.
Term Step(AtenCall& call, const Resized& resized) {
  if (resized.scale) return call.Of(call.Scalar(DType::kFloat32, 1 / *resized.scale));
  return call.Of(call.SizeScalar(DType::kFloat32, resized.from)) / resized.to;
}

Term Nearest(AtenCall& call, const Term& x, const Resized& resized) {
  const Term index = Count(call, resized.to, DType::kFloat32);
  if (absl::StrContains(call.op(), "exact"))
    return x.Take(resized.axis, ((index + 0.5) * Step(call, resized)).Cast(DType::kInt64));
  const Term sources = resized.to == 2 * resized.from ? index / 2 : index * Step(call, resized);
  return x.Take(resized.axis, sources.Cast(DType::kInt64));
}

Term Filtered(AtenCall& call, const Term& x, const Resized& resized) {
  RefuseIf(!IsFloat(ElementTypeOf(x)), "integers");
  const bool aligns_corners = call.Flag("align_corners");
  const bool is_smooth = call.op().ends_with("_aa");
  RefuseIf(is_smooth && aligns_corners, "antialias with align_corners");
  const Filter filter = {absl::StrContains(call.op(), "cubic"), is_smooth ? -0.5 : -0.75};
  const std::optional<Term> scale =
      resized.scale ? std::optional(call.Of(call.Scalar(DType::kFloat32, *resized.scale)))
                    : std::nullopt;
  const Term sources = SourcePlaces(call, aligns_corners ? "align_corners" : "half_pixel",
                                    resized.from, resized.to, scale);
  if (!is_smooth) return ResampleAxis(x, resized.axis, sources, filter, /*excludes_outside=*/false);
  const Size reach = CeilDiv(Max(resized.from, resized.to) * filter.Reach(), resized.to);
  return ResampleAxisWidely(x, resized.axis, sources, filter, /*excludes_outside=*/true,
                            Step(call, resized).Cast(DType::kFloat64).With(kMaximum, 1), reach);
}

Value Upsample(AtenCall& call) {
  Term x = call.self();
  // From the last axis, so that the earlier ones then copy whole rows.
  for (int64_t k = SpatialRank(call); k-- > 0;) {
    const Resized resized = ReadResized(call, k);
    if (resized.to == resized.from) continue;
    x = absl::StrContains(call.op(), "nearest") ? Nearest(call, x, resized)
                                                : Filtered(call, x, resized);
  }
  return x;
}

Value GridSample(AtenCall& call) {
  const int64_t mode = call.Int("interpolation_mode");
  const int64_t padding = call.Int("padding_mode");
  return SampleAtGrid(call.self(), call.In("grid"),
                      {.is_nearest = mode == 1,
                       .is_cubic = mode == 2,
                       .repeats_edge = padding == 1,
                       .reflects = padding == 2,
                       .aligns_corners = call.Flag("align_corners")});
}

Value AffineGrid(AtenCall& call) {
  return AffinePlaces(call.self(), call.SizeList("size"), call.Flag("align_corners"));
}

}  // namespace

std::vector<AtenOperator> Resampling() {
  return {
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
       "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d "
       "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
       Upsample, "output_size align_corners scale_factors scales scales_d scales_h scales_w"},
      {"grid_sampler grid_sampler_2d grid_sampler_3d", GridSample,
       "grid interpolation_mode padding_mode align_corners"},
      {"affine_grid_generator", AffineGrid, "size align_corners"},
  };
}

}  // namespace hone::frontend::torch
