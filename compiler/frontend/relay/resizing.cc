// Relay's resizing and upsampling, one axis at a time, through vectors of places and weights. Where
// the sizes are fixed, those fold into constants.
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/frontend/formulas/resampling.h"
#include "compiler/frontend/relay/relay_call.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

struct Resampling {
  std::string method;
  std::string coordinates;
  std::string rounding;
  double alpha = -0.5;
  bool excludes_outside = false;
};

ValueOr ResizeAxis(RelayCall& c, const Resampling& how, const Term& x, int64_t axis,
                   const Size& size) {
  const Term sources = SourcePlaces(c, how.coordinates, x->sizes()[axis], size);
  if (how.method == "nearest_neighbor") {
    constexpr double kSlack = 1e-5;  // TVM's.
    const std::string usual = how.coordinates == "align_corners" ? "round" : "floor";
    const Term places = NearestPlaces(sources, how.rounding.empty() ? usual : how.rounding, kSlack);
    return x.Take(axis, places.Cast(DType::kInt64));
  }
  const bool is_cubic = how.method == "cubic";
  return ResampleAxis(x, axis, sources, {is_cubic, how.alpha}, is_cubic && how.excludes_outside);
}

ValueOr Resample(RelayCall& c, Resampling how, int64_t rank,
                 absl::FunctionRef<absl::StatusOr<Size>(int64_t k, const Size& from)> size_of) {
  if (how.method.ends_with("linear")) how.method = "linear";
  if (how.method.ends_with("cubic")) how.method = "cubic";
  if (how.method != "nearest_neighbor" && how.method != "linear" && how.method != "cubic") {
    return UnsupportedError("method=\"", how.method, "\" is not supported");
  }
  const bool needs_floats = how.method != "nearest_neighbor" && !IsFloat(c.x().dtype());
  const ValueOr result =
      InStandardLayout(c, "layout", rank, [&](const TypedValue& data) -> ValueOr {
        HONE_ASSIGN_OR_RETURN(TypedValue x, needs_floats ? c.Cast(data, DType::kFloat32) : data);
        Sizes sizes(rank);
        for (int64_t k = 0; k < rank; ++k) {
          HONE_ASSIGN_OR_RETURN(sizes[k], size_of(k, x.sizes()[2 + k]));
        }
        for (int64_t k = rank - 1; k >= 0; --k) {
          HONE_ASSIGN_OR_RETURN(x, ResizeAxis(c, how, {c, x}, 2 + k, sizes[k]));
        }
        return x;
      });
  return c.Cast(result, c.ElementType("out_dtype", c.x().dtype()));
}

template <int kRank>
ValueOr Resize(RelayCall& c) {
  const Sizes sizes = c.OpenSizes("size", kRank, 1);
  return Resample(
      c,
      {c.String("method", "linear"), c.String("coordinate_transformation_mode", "half_pixel"),
       c.String("rounding_method", "round"), c.Float("cubic_alpha", -0.5),
       c.Bool("cubic_exclude", false)},
      kRank, [&](int64_t k, const Size&) { return sizes[k]; });
}

template <int kRank>
ValueOr Upsample(RelayCall& c) {
  const char* usual = c.Bool("align_corners", false) ? "align_corners" : "asymmetric";
  const Resampling how = {
      c.String("method", "nearest_neighbor"),
      c.String("coordinate_transformation_mode", kRank == 3 ? "half_pixel" : usual)};
  return Resample(c, how, kRank, [&](int64_t k, const Size& from) -> absl::StatusOr<Size> {
    const std::string name =
        absl::StrCat("scale_", std::string_view("dhw").substr(3 - kRank + k, 1));
    const double scale = c.Float(name, 1);
    const auto operand = c.run_time_floats.find(name);
    const bool is_known = operand == c.run_time_floats.end();
    const auto whole = [](double value) {
      return static_cast<int64_t>(
          std::fmin(std::fmax(std::round(value), 0), static_cast<double>(kMaxElements)));
    };
    if (is_known && from.IsFixed()) return Size(whole(static_cast<double>(from.value()) * scale));
    if (is_known && scale == std::round(scale)) return from * whole(scale);
    const ValueOr factor = is_known ? c.Scalar(DType::kFloat64, scale)
                                    : c.Cast(c.Reshape(operand->second, {}), DType::kFloat64);
    const ValueOr size =
        c.Call(kRound, {c.Call(kMultiply, {c.SizeScalar(DType::kFloat64, from), factor})});
    HONE_ASSIGN_OR_RETURN(const Sizes sizes, c.SizesIn(c.Cast(size, DType::kInt64)));
    return sizes[0];
  });
}

}  // namespace

std::vector<RelayOperator> RelayResizing() {
  constexpr std::string_view kResize =
      "size roi layout method coordinate_transformation_mode rounding_method cubic_alpha "
      "cubic_exclude extrapolation_value out_dtype";
  return {
      {"image.resize1d", Resize<1>, 1, kResize},
      {"image.resize2d", Resize<2>, 1, kResize},
      {"image.resize", Resize<2>, 1, kResize},
      {"image.resize3d", Resize<3>, 1, kResize},
      {"nn.upsampling", Upsample<2>, 1, "scale_h scale_w layout method align_corners"},
      {"nn.upsampling3d", Upsample<3>, 1,
       "scale_d scale_h scale_w layout method coordinate_transformation_mode"},
  };
}

}  // namespace hone::frontend
