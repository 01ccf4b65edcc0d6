#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/report/svg_chart.h"
#include "api/report/tuning_report.h"
#include "support/units.h"

namespace hone::api {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --accent: #2a6fdb; --faint: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin-top: 2rem; }
svg { width: 100%; font-size: 12px; fill: currentColor; }
.grid { stroke: var(--faint); }
polyline { fill: none; stroke: currentColor; stroke-width: 1.5; }
circle { fill: var(--accent); fill-opacity: 0.55; }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.5rem; border-bottom: 1px solid var(--faint); text-align: right; white-space: nowrap; }
th:first-child, td:first-child, th:last-child, td:last-child { text-align: left; }
td:last-child { white-space: normal; overflow-wrap: anywhere; }
)";

std::string Row(std::string_view cell, const std::vector<std::string>& texts) {
  std::string row = "<tr>";
  for (const std::string& text : texts)
    absl::StrAppend(&row, "<", cell, ">", EscapeHtml(text), "</", cell, ">");
  return row + "</tr>\n";
}

double TotalSeconds(const ReportedKernel& kernel) { return kernel.calls * kernel.tuned_seconds; }

std::string Summary(const TuningReport& report) {
  int64_t trials = 0;
  for (const ReportedKernel& kernel : report.kernels) trials += kernel.trials;
  std::string text = absl::StrCat("<p>", FormatCount(trials, "trial"), " of ",
                                  FormatCount(std::ssize(report.kernels), "kernel"), " for ",
                                  EscapeHtml(report.target.cpu), " with ",
                                  FormatCount(report.target.threads, "thread"), ".");
  const std::optional<autotuner::Verdict>& verdict = report.verdict;
  if (verdict && verdict->untuned_seconds <= 0) {
    text += " The whole network crashed or hung, so it is compiled with its first guesses.";
  } else if (verdict) {
    absl::StrAppend(&text, " The whole network took ", FormatLatency(verdict->untuned_seconds),
                    " untuned and <b>", FormatLatency(verdict->tuned_seconds), "</b> tuned.",
                    verdict->use_tuned ? "" : " It is compiled with its first guesses.");
  }
  return text + "</p>\n";
}

std::string Progress(const TuningReport& report) {
  Chart chart{.x_title = "tuning time (s)", .y_title = "latency (ms)"};
  for (const LatencyStep& step : report.progress) {
    if (!chart.line.empty()) chart.line.push_back({step.tuning_seconds, chart.line.back().y});
    chart.line.push_back({step.tuning_seconds, step.latency_seconds * 1e3});
  }
  return "<h2>Latency against tuning time</h2>\n<p>The sum of the kernels that were timed, each on "
         "its own.</p>\n" +
         ToSvg(chart);
}

std::string Roofline(const TuningReport& report) {
  Chart chart{.x_title = "operations for each byte", .y_title = "GFLOP/s", .logarithmic = true};
  double total = 0;
  for (const ReportedKernel& kernel : report.kernels) total += TotalSeconds(kernel);
  for (const ReportedKernel& kernel : report.kernels) {
    if (kernel.tuned_seconds <= 0 || kernel.flops <= 0 || kernel.bytes <= 0) continue;
    chart.dots.push_back({kernel.flops / kernel.bytes, kernel.flops / kernel.tuned_seconds / 1e9,
                          absl::StrCat(kernel.name, ": ", kernel.description),
                          2 + 16 * std::sqrt(TotalSeconds(kernel) / total)});
  }
  std::string roof = "The roof is drawn only on the machine that was tuned.";
  if (report.limits && !chart.dots.empty()) {
    const double peak = report.limits->flops_per_second / 1e9;
    const double bandwidth = report.limits->bytes_per_second / 1e9;
    const double ridge = peak / bandwidth;
    const auto [least, most] = std::ranges::minmax(chart.dots, {}, &ChartPoint::x);
    for (const double x : {std::min(least.x, ridge / 2), ridge, std::max(most.x, ridge * 2)}) {
      chart.line.push_back({x, std::min(peak, x * bandwidth)});
    }
    roof = absl::StrFormat(
        "The roof is this machine's %.0f GFLOP/s and %.1f GB/s. Winograd, and data "
        "that stays in a cache, can pass it.",
        peak, bandwidth);
  }
  return absl::StrCat("<h2>Roofline</h2>\n<p>Larger dots take more of the network's time. ", roof,
                      "</p>\n", ToSvg(chart));
}

std::string Predictions(const TuningReport& report) {
  Chart chart{.x_title = "predicted time", .y_title = "measured time", .logarithmic = true};
  for (const ReportedKernel& kernel : report.kernels) {
    for (const auto& [predicted, measured] : kernel.predictions) {
      chart.dots.push_back({predicted, measured, kernel.name});
    }
  }
  if (!chart.dots.empty()) {
    const auto [least, most] = std::ranges::minmax(chart.dots, {}, &ChartPoint::x);
    chart.line = {{least.x, least.x}, {most.x, most.x}};
  }
  return "<h2>Predicted against measured</h2>\n<p>A sample of the trials, as multiples of each "
         "kernel's first guess. The prediction is the pretrained ranker's, which is exact on the "
         "line.</p>\n" +
         ToSvg(chart);
}

std::string Failures(const TuningReport& report) {
  std::string text = "<h2>Failures</h2>\n";
  if (report.failures.empty()) return text + "<p>No trial failed.</p>\n";
  text += "<table>\n" + Row("th", {"Cause", "Trials", "Example"});
  for (const auto& [cause, group] : report.failures) {
    text += Row("td", {std::string(autotuner::OutcomeName(cause)), absl::StrCat(group.count),
                       group.example});
  }
  return text + "</table>\n";
}

std::string Kernels(std::vector<ReportedKernel> kernels) {
  std::ranges::stable_sort(kernels, std::greater(), TotalSeconds);
  std::string text =
      "<h2>Kernels</h2>\n<table>\n" +
      Row("th", {"Kernel", "Workload", "Calls", "Trials", "Untuned", "Tuned", "Computes"});
  const auto time = [](double seconds) { return seconds > 0 ? FormatLatency(seconds) : "-"; };
  for (const ReportedKernel& kernel : kernels) {
    text += Row("td", {kernel.name, kernel.workload.substr(0, 12), absl::StrCat(kernel.calls),
                       absl::StrCat(kernel.trials), time(kernel.untuned_seconds),
                       time(kernel.tuned_seconds), kernel.description});
  }
  return text + "</table>\n";
}

}  // namespace

std::string ToHtml(const TuningReport& report) {
  const std::string title = "Tuning of " + EscapeHtml(report.model);
  return absl::StrCat(
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>",
      title, "</title>\n<style>", kStyle, "</style>\n<h1>", title, "</h1>\n", Summary(report),
      Progress(report), Roofline(report), Predictions(report), Failures(report),
      Kernels(report.kernels), "</html>\n");
}

}  // namespace hone::api
