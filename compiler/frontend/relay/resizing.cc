// Relay's resizing and upsampling, one axis at a time, through tables of places and weights.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "compiler/frontend/relay/relay_call.h"
#include "support/status.h"

namespace hone {
namespace {

struct Resampling {
  std::string method;
  std::string coordinates;
  std::string rounding;
  double alpha = -0.5;
  bool excludes_outside = false;
};

absl::StatusOr<double> SourceOf(std::string_view mode, double index, double from, double to) {
  if (mode == "asymmetric") return index * from / to;
  if (mode == "align_corners") return to > 1 ? index * (from - 1) / (to - 1) : 0;
  if (mode == "tf_half_pixel_for_nn") return (index + 0.5) * from / to;
  if (mode == "pytorch_half_pixel" && to == 1) return 0;
  if (mode == "half_pixel" || mode == "pytorch_half_pixel") return (index + 0.5) * from / to - 0.5;
  return UnsupportedError("coordinate_transformation_mode=\"", mode, "\" is not supported");
}

absl::StatusOr<double> Nearest(const Resampling& how, double source) {
  constexpr double kSlack = 1e-5;  // TVM's.
  const std::string usual = how.coordinates == "align_corners" ? "round" : "floor";
  const std::string& mode = how.rounding.empty() ? usual : how.rounding;
  if (mode == "floor") return std::floor(source + kSlack);
  if (mode == "ceil") return std::ceil(source - kSlack);
  if (mode == "round" || mode == "round_prefer_ceil") return std::floor(source + 0.5);
  if (mode == "round_prefer_floor") return std::ceil(source - 0.5);
  return UnsupportedError("rounding_method=\"", mode, "\" is not supported");
}

// Keys's kernel, for a cubic.
double WeightAt(const Resampling& how, double distance) {
  if (how.method == "linear") return 1 - distance;
  if (distance <= 1) return ((how.alpha + 2) * distance - how.alpha - 3) * distance * distance + 1;
  return how.alpha * (((distance - 5) * distance + 8) * distance - 4);
}

ValueOr ResampleAxis(RelayCall& c, const Resampling& how, const TypedValue& x, int64_t axis,
                     int64_t size) {
  HONE_RETURN_IF_ERROR(CheckTableSize(size));
  const int taps = how.method == "nearest_neighbor" ? 1 : (how.method == "linear" ? 2 : 4);
  const auto from = static_cast<double>(x.shape()[axis]);
  std::vector<Ints> places(taps);
  std::vector<std::vector<double>> weights(taps);
  for (int64_t i = 0; i < size; ++i) {
    HONE_ASSIGN_OR_RETURN(const double source, SourceOf(how.coordinates, static_cast<double>(i),
                                                        from, static_cast<double>(size)));
    HONE_ASSIGN_OR_RETURN(const double first, taps == 1 ? Nearest(how, source)
                                                        : std::floor(source) - (taps == 4 ? 1 : 0));
    double total = 0;
    for (int tap = 0; tap < taps; ++tap) {
      const double place = first + tap;
      const bool is_excluded = taps == 4 && how.excludes_outside && (place < 0 || place >= from);
      places[tap].push_back(static_cast<int64_t>(place));
      total += weights[tap].emplace_back(is_excluded ? 0 : WeightAt(how, std::abs(source - place)));
    }
    for (std::vector<double>& column : weights) column.back() /= total;
  }
  ValueOr sum = x;
  for (int tap = 0; tap < taps; ++tap) {
    ValueOr term =
        c.Call(Op::kTake, {x, c.Constant(Array::FromInts(DType::kInt64, {size}, places[tap]))},
               {{"axis", axis}, {"mode", "clip"}});
    if (taps == 1) return term;
    term = c.Call(Op::kMultiply,
                  {term, c.AlongAxis(c.Constant(Array::FromFloats(x.dtype(), {size}, weights[tap])),
                                     axis, x.rank())});
    sum = tap == 0 ? term : c.Call(Op::kAdd, {sum, term});
  }
  return sum;
}

ValueOr Resample(RelayCall& c, Resampling how, int64_t rank,
                 absl::FunctionRef<int64_t(int64_t k, int64_t from)> size_of) {
  if (how.method.ends_with("linear")) how.method = "linear";
  if (how.method.ends_with("cubic")) how.method = "cubic";
  if (how.method != "nearest_neighbor" && how.method != "linear" && how.method != "cubic") {
    return UnsupportedError("method=\"", how.method, "\" is not supported");
  }
  const bool needs_floats = how.method != "nearest_neighbor" && !IsFloat(c.x().dtype());
  const ValueOr result =
      InStandardLayout(c, "layout", rank, [&](const TypedValue& data) -> ValueOr {
        HONE_ASSIGN_OR_RETURN(TypedValue x, needs_floats ? c.Cast(data, DType::kFloat32) : data);
        for (int64_t k = rank - 1; k >= 0; --k) {
          HONE_ASSIGN_OR_RETURN(x, ResampleAxis(c, how, x, 2 + k, size_of(k, x.shape()[2 + k])));
        }
        return x;
      });
  return c.Cast(result, c.ElementType("out_dtype", c.x().dtype()));
}

template <int kRank>
ValueOr Resize(RelayCall& c) {
  const Ints sizes = c.Sizes("size", kRank, 1);
  return Resample(
      c,
      {c.String("method", "linear"), c.String("coordinate_transformation_mode", "half_pixel"),
       c.String("rounding_method", "round"), c.Float("cubic_alpha", -0.5),
       c.Bool("cubic_exclude", false)},
      kRank, [&](int64_t k, int64_t) { return sizes[k]; });
}

template <int kRank>
ValueOr Upsample(RelayCall& c) {
  const char* usual = c.Bool("align_corners", false) ? "align_corners" : "asymmetric";
  const Resampling how = {
      c.String("method", "nearest_neighbor"),
      c.String("coordinate_transformation_mode", kRank == 3 ? "half_pixel" : usual)};
  return Resample(c, how, kRank, [&](int64_t k, int64_t from) {
    const double scale =
        c.Float(absl::StrCat("scale_", std::string_view("dhw").substr(3 - kRank + k, 1)), 1);
    return static_cast<int64_t>(
        std::fmin(std::fmax(std::round(static_cast<double>(from) * scale), 0),
                  static_cast<double>(kMaxElements)));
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

}  // namespace hone
