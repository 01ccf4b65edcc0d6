// Small charts as inline SVG, which need no script. The page's style sheet gives the colours.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hone::api {

std::string EscapeHtml(std::string_view text);

struct ChartPoint {
  double x = 0;
  double y = 0;
  std::string tip = {};  // Shown on hovering.
  double radius = 3;
};

struct Chart {
  std::string x_title;
  std::string y_title;
  bool logarithmic = false;  // Both axes. Points must then be positive.
  std::vector<ChartPoint> dots = {};
  std::vector<ChartPoint> line = {};
};

std::string ToSvg(const Chart& chart);

}  // namespace hone::api
