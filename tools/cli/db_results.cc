#include "tools/cli/db_results.h"

#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "autotuner/measure/measurer.h"
#include "compiler/schedule/space.h"
#include "support/json.h"
#include "support/units.h"

namespace hone::cli {
namespace {

// A first guess has no timings of its own.
std::optional<double> BestSeconds(const autotuner::InventoryEntry& entry) {
  const std::vector<double>& seconds = entry.selection.best.seconds;
  return seconds.empty() ? std::nullopt : std::optional(autotuner::Quantile(seconds));
}

double Speedup(const autotuner::InventoryEntry& entry) {
  const double time = entry.selection.best.relative_time;
  return time > 0 ? 1 / time : 1;
}

std::string Describe(const autotuner::Platform& platform) {
  return absl::StrCat(platform.model, ", ", FormatCount(platform.threads, "thread"),
                      platform.IsCurrent() ? "" : ", by another version of hone");
}

// Such as "49x16, 16x16 -> 49x16".
std::string ArgumentShapes(std::string_view definition) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const std::string_view line : absl::StrSplit(definition, '\n')) {
    const size_t open = line.find('[');
    const bool is_output = line.starts_with("output ");
    if (open == std::string_view::npos ||
        !(is_output || line.starts_with("input ") || line.starts_with("constant "))) {
      continue;
    }
    const std::string_view shape = line.substr(open + 1, line.find(']') - open - 1);
    if (shape.empty()) continue;
    (is_output ? outputs : inputs).push_back(absl::StrReplaceAll(shape, {{", ", "x"}}));
  }
  return absl::StrCat(absl::StrJoin(inputs, ", "), " -> ", absl::StrJoin(outputs, ", "));
}

// Decisions are what people read. Those that tuning changed show the first guess's value too.
std::string DescribeBest(const autotuner::Selection& selection) {
  const absl::StatusOr<schedule::Trace> best = schedule::ParseTrace(selection.best.trace);
  if (!best.ok()) return absl::StrCat("  ", best.status().message(), "\n");
  const schedule::Choices guessed = schedule::ChoicesOf(
      schedule::ParseTrace(selection.first_guess.trace).value_or(schedule::Trace()));
  std::string text;
  for (const schedule::Decision& decision : best->decisions) {
    absl::StrAppendFormat(&text, "  %-24s %6d", decision.name, decision.value);
    const auto guess = guessed.find(decision.name);
    if (guess != guessed.end() && guess->second != decision.value) {
      absl::StrAppend(&text, "   guessed ", guess->second);
    }
    text += '\n';
  }
  std::optional<int64_t> stage;
  for (const schedule::Step& step : best->steps) {
    if (step.arguments.empty()) continue;
    if (stage == step.arguments[0]) {
      text += "; ";
    } else {
      absl::StrAppend(&text, "\n  t", step.arguments[0], ": ");
    }
    stage = step.arguments[0];
    text += step.primitive;
    for (const int64_t argument : std::span(step.arguments).subspan(1)) {
      absl::StrAppend(&text, " ", argument);
    }
  }
  return text + "\n";
}

}  // namespace

Description DescribeInventory(std::span<const autotuner::InventoryEntry> entries) {
  Description out = {{{"workloads", Json::array()}}};
  const autotuner::Platform* platform = nullptr;
  int64_t records = 0;
  int64_t outdated = 0;
  for (const autotuner::InventoryEntry& entry : entries) {
    if (platform == nullptr || *platform != entry.platform) {
      out.Line(platform ? "\n" : "", Describe(entry.platform),
               "\n  workload     records failed       best speed-up  shapes");
    }
    platform = &entry.platform;
    const std::optional<double> seconds = BestSeconds(entry);
    Description row = {{{"target", platform->model},
                        {"threads", platform->threads},
                        {"best_ms", seconds ? Json(*seconds * 1e3) : Json()},
                        {"trace", entry.selection.best.trace}}};
    row.Line(absl::StrFormat(
                 "  %-12.12s %7d %6d %10s %7.2fx  ", row.Field("workload", entry.workload),
                 row.Field("records", entry.records), row.Field("failures", entry.failures),
                 seconds ? FormatLatency(*seconds) : "guess", row.Field("speedup", Speedup(entry))),
             ArgumentShapes(row.Field("definition", entry.definition)));
    records += entry.records;
    outdated += row.Field("outdated", entry.IsOutdated()) ? entry.records : 0;
    out.json["workloads"].push_back(out.Take(row));
  }
  out.Line(entries.empty() ? "" : "\n", FormatCount(records, "record"), ", ", outdated,
           " of them outdated");
  return out;
}

std::string DescribeSchedules(std::span<const autotuner::InventoryEntry> entries) {
  std::string text = absl::StrCat(entries[0].workload, "\n", entries[0].definition);
  for (const autotuner::InventoryEntry& entry : entries) {
    const std::optional<double> seconds = BestSeconds(entry);
    absl::StrAppend(&text, "\nBest of ", FormatCount(entry.records, "record"), " for ",
                    Describe(entry.platform), ": ",
                    seconds ? absl::StrFormat("%s, %.2fx the first guess's speed",
                                              FormatLatency(*seconds), Speedup(entry))
                            : "the first guess",
                    "\n", DescribeBest(entry.selection));
  }
  return text;
}

}  // namespace hone::cli
