#include "api/report/svg_chart.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace hone::api {
namespace {

constexpr double kWidth = 720;
constexpr double kHeight = 340;
constexpr double kLeft = 64;
constexpr double kRight = kWidth - 16;
constexpr double kTop = 12;
constexpr double kBottom = kHeight - 46;

// Maps values to pixels, with a margin round them.
class Scale {
 public:
  Scale(const std::vector<ChartPoint>& points, double ChartPoint::* value, bool logarithmic,
        double from, double to)
      : logarithmic_(logarithmic), from_(from), to_(to) {
    const auto [least, most] = std::ranges::minmax(points, {}, value);
    low_ = Warp(least.*value);
    high_ = Warp(most.*value);
    const double margin =
        high_ > low_ ? 0.04 * (high_ - low_) : std::max(0.1 * std::abs(low_), 0.1);
    low_ -= margin;
    high_ += margin;
  }

  double operator()(double value) const {
    return from_ + (to_ - from_) * (Warp(value) - low_) / (high_ - low_);
  }

  // A handful of round numbers.
  std::vector<double> Ticks() const {
    constexpr double kMostSteps = 8;
    std::vector<double> ticks;
    if (logarithmic_ && high_ - low_ > 0.8) {
      for (auto power = static_cast<int>(std::floor(low_)); power <= high_; ++power) {
        for (const double digit : {1, 2, 5}) {
          const double tick = digit * std::pow(10, power);
          const bool has_room = digit == 1 || high_ - low_ < 4;
          if (has_room && Warp(tick) >= low_ && Warp(tick) <= high_) ticks.push_back(tick);
        }
      }
      return ticks;
    }
    const double low = logarithmic_ ? std::pow(10, low_) : low_;
    const double high = logarithmic_ ? std::pow(10, high_) : high_;
    double step = std::pow(10, std::floor(std::log10((high - low) / kMostSteps)));
    for (const double factor : {2.0, 2.5, 2.0})
      step *= (high - low) / step > kMostSteps ? factor : 1;
    for (int i = 0; i <= kMostSteps; ++i) {
      const double tick = (std::ceil(low / step) + i) * step;
      if (tick <= high) ticks.push_back(tick);
    }
    return ticks;
  }

 private:
  double Warp(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double from_;
  double to_;
  double low_ = 0;
  double high_ = 0;
};

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string ToSvg(const Chart& chart) {
  std::vector<ChartPoint> all = chart.dots;
  all.insert(all.end(), chart.line.begin(), chart.line.end());
  if (all.empty()) return "<p>There are no measurements to show.</p>\n";
  const Scale x(all, &ChartPoint::x, chart.logarithmic, kLeft, kRight);
  const Scale y(all, &ChartPoint::y, chart.logarithmic, kBottom, kTop);

  std::string svg =
      absl::StrFormat(R"(<svg viewBox="0 0 %g %g" role="img" aria-label="%s against %s">)", kWidth,
                      kHeight, EscapeHtml(chart.y_title), EscapeHtml(chart.x_title));
  const auto grid = [&](double x1, double y1, double x2, double y2) {
    absl::StrAppendFormat(&svg, R"(<path class="grid" d="M%.1f %.1fL%.1f %.1f"/>)", x1, y1, x2, y2);
  };
  const auto label = [&](double at_x, double at_y, const char* anchor, std::string_view text,
                         int angle = 0) {
    absl::StrAppendFormat(
        &svg,
        R"svg(<text transform="translate(%.1f %.1f) rotate(%d)" text-anchor="%s">%s</text>)svg",
        at_x, at_y, angle, anchor, EscapeHtml(text));
  };
  for (const double tick : x.Ticks()) {
    grid(x(tick), kTop, x(tick), kBottom);
    label(x(tick), kBottom + 16, "middle", absl::StrCat(tick));
  }
  for (const double tick : y.Ticks()) {
    grid(kLeft, y(tick), kRight, y(tick));
    label(kLeft - 6, y(tick) + 4, "end", absl::StrCat(tick));
  }
  label((kLeft + kRight) / 2, kHeight - 6, "middle", chart.x_title);
  label(14, (kTop + kBottom) / 2, "middle", chart.y_title, -90);

  svg += "\n<polyline points=\"";
  for (const ChartPoint& point : chart.line)
    absl::StrAppendFormat(&svg, "%.1f,%.1f ", x(point.x), y(point.y));
  svg += "\"/>\n";
  for (const ChartPoint& dot : chart.dots) {
    absl::StrAppendFormat(&svg,
                          "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\"><title>%s</title></circle>\n",
                          x(dot.x), y(dot.y), dot.radius, EscapeHtml(dot.tip));
  }
  return svg + "</svg>\n";
}

}  // namespace hone::api
