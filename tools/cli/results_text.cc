#include "tools/cli/results_text.h"

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/type.h"
#include "support/units.h"

namespace hone::cli {
namespace {

std::string Describe(const Target& target) {
  if (target.gpu) return target.cpu;
  return absl::StrCat(target.cpu, ", ", FormatCount(target.threads, "thread"));
}

std::string Preview(const Array& array) {
  constexpr int64_t kShown = 6;
  std::vector<std::string> values;
  for (int64_t i = 0; i < std::min(array.size(), kShown); ++i) {
    if (IsFloat(array.type())) {
      values.push_back(absl::StrCat(array.GetFloat(i)));
    } else if (IsUnsigned(array.type())) {
      values.push_back(absl::StrCat(static_cast<uint64_t>(array.GetInt(i))));
    } else {
      values.push_back(absl::StrCat(array.GetInt(i)));
    }
  }
  if (array.size() > kShown) values.emplace_back("...");
  return absl::StrCat("[", absl::StrJoin(values, ", "), "]");
}

std::string ListNodes(std::span<const std::string> nodes) {
  constexpr size_t kShown = 3;
  if (nodes.empty()) return "";
  const std::string first = absl::StrJoin(nodes.first(std::min(nodes.size(), kShown)), ", ");
  if (nodes.size() <= kShown) return absl::StrCat("  <- ", first);
  return absl::StrCat("  <- ", first, " and ", nodes.size() - kShown, " more");
}

std::string ProfileTable(const api::ModelProfile& profile) {
  const bool has_roofline = profile.limits.IsKnown();
  std::string text =
      absl::StrFormat("%10s %6s %8s%s  %-10s %s\n", "ms", "share", "GFLOP/s",
                      has_roofline ? " roofline bound  " : "", "kernel", "computes  <- nodes");
  double total = 0;
  for (const api::KernelProfile& kernel : profile.kernels) {
    const std::string roofline = absl::StrFormat(" %7.0f%% %-7s", kernel.roofline * 100,
                                                 kernel.memory_bound ? "memory" : "compute");
    absl::StrAppendFormat(&text, "%10.4f %5.1f%% %8.1f%s  %-10s %s%s\n", kernel.seconds * 1e3,
                          kernel.share * 100, kernel.gflops, has_roofline ? roofline : "",
                          kernel.name, kernel.description, ListNodes(kernel.nodes));
    total += kernel.seconds;
  }
  absl::StrAppendFormat(&text, "%10.4f in %s\n", total * 1e3,
                        FormatCount(std::ssize(profile.kernels), "call"));
  if (has_roofline) {
    absl::StrAppendFormat(&text, "Roofline: %.1f GFLOP/s in float32, %.1f GB/s from memory\n",
                          profile.limits.flops_per_second / 1e9,
                          profile.limits.bytes_per_second / 1e9);
  }
  return text;
}

std::string_view Describe(api::ReferenceKind kind) {
  if (kind == api::ReferenceKind::kExpected) return "the expected outputs";
  return kind == api::ReferenceKind::kInterpreter ? "the interpreter" : "unscheduled code";
}

std::string Describe(const api::DivergentKernel& kernel) {
  return absl::StrCat(
      "First kernel that diverges: ", kernel.name, ", in call ", kernel.call,
      "\n  computes: ", kernel.description,
      kernel.nodes.empty() ? "" : "\n  nodes:    ", absl::StrJoin(kernel.nodes, ", "),
      "\n  schedule: from ", kernel.from_record ? "a record" : "the cost model",
      "\n  workload: ", kernel.workload_key, "\n  output ", kernel.output, ": ", kernel.mismatch,
      "\n");
}

std::string DescribeTrials(const TuneSummary& summary) {
  std::vector<std::string> failures;
  for (const auto& [outcome, count] : summary.failures) {
    failures.push_back(absl::StrCat(count, " ", OutcomeName(outcome)));
  }
  return absl::StrCat(
      FormatCount(summary.trials, "trial"), " in ", FormatDuration(summary.elapsed_seconds),
      summary.earlier_trials > 0 ? absl::StrCat(", after ", summary.earlier_trials, " earlier")
                                 : "",
      "; failed: ", failures.empty() ? "none" : absl::StrJoin(failures, ", "),
      summary.end == TuneEnd::kExhausted ? "; no schedule is left to try" : "",
      summary.end == TuneEnd::kConverged ? "; stopped early, since nothing more was gained" : "");
}

std::string DescribeVerdict(const Verdict& verdict) {
  const std::string before = FormatLatency(verdict.untuned_seconds);
  const std::string tuned = FormatLatency(verdict.tuned_seconds);
  if (!verdict.use_tuned) {
    return absl::StrCat(before, " before, ", before, " after (the tuned schedules took ", tuned,
                        ", so the first ones stay)");
  }
  return absl::StrFormat("%s before, %s after (%.2fx)", before, tuned,
                         verdict.untuned_seconds / verdict.tuned_seconds);
}

}  // namespace

std::string ToText(const api::CompileResult& result) {
  const std::string memory = result.has_open_sizes
                                 ? "working memory that follows the sizes"
                                 : FormatBytes(result.arena_bytes) + " of working memory";
  std::string text =
      absl::StrCat("Wrote ", result.output, result.header.empty() ? "" : " and " + result.header,
                   " for ", Describe(result.target), ": ", FormatBytes(result.library_bytes),
                   ", and ", memory, "\n", DescribeOrigins(result), "\n");
  for (const api::CompileResult& other : result.other_targets)
    absl::StrAppend(&text, "Or else for ", other.target.cpu, ", ", DescribeOrigins(other), "\n");
  return text;
}

std::string ToText(const api::TuneResult& result) {
  const TuneSummary& summary = result.summary;
  std::string text = absl::StrCat("Tuned ", result.model, " for ", Describe(result.target), ": ",
                                  DescribeTrials(summary), "\nRecords: ", result.database, "\n");
  const auto add_verdict = [&](const std::optional<Verdict>& verdict, const std::string& where) {
    if (!verdict) return;
    absl::StrAppend(&text, result.target.cpu == kEmulatedCpu ? "Emulated latency" : "Latency",
                    where, ": ", DescribeVerdict(*verdict), "\n");
  };
  add_verdict(summary.verdict, "");
  for (const api::TuneRound& round : result.rounds)
    add_verdict(round.summary.verdict, " at " + round.shapes);
  if (result.library) text += ToText(*result.library);
  return text;
}

std::string ToText(const api::RunResult& result) {
  std::string text;
  for (const auto& [name, array] : result.outputs) {
    absl::StrAppend(&text, name, ": ", ToString(Type::Of(array)), " = ", Preview(array), "\n");
  }
  if (result.profile && result.is_emulated)
    text += "Emulated, so none of this is a processor's speed:\n";
  if (result.profile) text += ProfileTable(*result.profile);
  if (const std::optional<api::Latency>& latency = result.latency) {
    absl::StrAppend(
        &text, result.is_emulated ? "Emulated median " : "Median ",
        FormatLatency(latency->median_seconds), " over ", FormatCount(latency->runs, "run"), " on ",
        FormatCount(result.threads, "thread"), " (fastest ", FormatLatency(latency->min_seconds),
        ", slowest ", FormatLatency(latency->max_seconds), ")\n");
  }
  return text;
}

std::string ToText(const api::VerifyResult& result) {
  std::string text = absl::StrCat("Compared ", result.model, " for ", Describe(result.target),
                                  ", with ", Describe(result.reference), "\n");
  const bool ran_often = result.runs.size() > 1;
  if (ran_often) absl::StrAppend(&text, "Ran it on:\n  ", absl::StrJoin(result.runs, "\n  "), "\n");
  for (const auto& [name, mismatch, relative_error, tolerance, run] : result.outputs) {
    if (mismatch.empty()) {
      absl::StrAppendFormat(&text, "%s: matches, with a relative error of %.2g\n", name,
                            relative_error);
    } else {
      absl::StrAppend(&text, name, ": differs: ", mismatch, ran_often ? " (on " + run + ")" : "",
                      "\n");
    }
  }
  if (result.divergence) {
    text += Describe(*result.divergence);
  } else if (!result.Matches() && result.is_library) {
    text +=
        "To find the kernel, verify the model itself, with the flags that it was compiled with.\n";
  } else if (!result.Matches() && !result.checked_kernels) {
    text += "The kernels were not checked one by one, since this machine cannot run them.\n";
  } else if (!result.Matches()) {
    absl::StrAppend(
        &text, "Every kernel agrees with its definition. The cause is ",
        result.reference == api::ReferenceKind::kExpected
            ? "in the inputs or expected outputs, or else "
            : "",
        "rounding that the model amplifies, or a fault of hone's outside the kernels.\n");
  }
  if (!result.dump.empty()) absl::StrAppend(&text, "Wrote its tensors to ", result.dump, "\n");
  return text;
}

}  // namespace hone::cli
