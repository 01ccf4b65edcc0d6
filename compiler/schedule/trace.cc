#include "compiler/schedule/trace.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

constexpr std::string_view kHeader = "hone-trace";
constexpr std::string_view kDecision = "decide";

}  // namespace

std::string ToString(const Trace& trace) {
  std::string text = absl::StrCat(kHeader, " ", kTraceVersion, "\n");
  for (const Decision& decision : trace.decisions) {
    absl::StrAppend(&text, kDecision, " ", decision.name, " ", decision.value, "\n");
  }
  for (const Step& step : trace.steps) {
    text += step.primitive;
    for (const int64_t argument : step.arguments) absl::StrAppend(&text, " ", argument);
    text += "\n";
  }
  return text;
}

absl::StatusOr<Trace> ParseTrace(std::string_view text) {
  Trace trace;
  bool has_header = false;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAsciiWhitespace(), absl::SkipEmpty());
    const bool is_decision = words[0] == kDecision;
    std::vector<int64_t> numbers;
    for (size_t i = is_decision ? 2 : 1; i < words.size(); ++i) {
      if (!absl::SimpleAtoi(words[i], &numbers.emplace_back())) {
        return InvalidError("the trace's line \"", line, "\" should end in integers");
      }
    }
    if (!has_header) {
      if (words[0] != kHeader || numbers.size() != 1) break;
      if (numbers[0] != kTraceVersion) {
        return UnsupportedError("the trace has version ", numbers[0], ", and this hone reads ",
                                kTraceVersion);
      }
      has_header = true;
    } else if (!is_decision) {
      trace.steps.push_back({std::string(words[0]), std::move(numbers)});
    } else if (numbers.size() == 1) {
      trace.decisions.push_back({std::string(words[1]), numbers[0], {}});
    } else {
      return InvalidError("the trace's line \"", line, "\" should hold a name and a value");
    }
  }
  if (!has_header) return InvalidError("a trace starts with \"", kHeader, " VERSION\"");
  return trace;
}

}  // namespace hone::schedule
