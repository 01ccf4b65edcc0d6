#include "api/descriptions.h"

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "autotuner/tune_c.h"
#include "compiler/graph/type.h"
#include "compiler/target/c_target.h"
#include "support/units.h"

namespace hone::api {
namespace {

std::string NameTarget(const Target& target, Description& out) {
  out.json.update({{"target", target.cpu}, {"threads", target.threads}});
  if (target.gpu || IsC(target) || NamesVerilog(target.cpu)) return target.cpu;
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

Description DescribeKernel(const KernelProfile& kernel, bool has_roofline) {
  Description out = {{{"flops", kernel.flops}, {"bytes", kernel.bytes}}};
  const std::string roofline =
      absl::StrFormat(" %7.0f%% %-7s", 100 * out.Field("roofline", kernel.roofline),
                      out.Field("bound", kernel.memory_bound ? "memory" : "compute"));
  if (!has_roofline) out.json["roofline"] = out.json["bound"] = nullptr;
  out.Line(
      absl::StrFormat("%10.4f %5.1f%% %8.1f%s  %-10s ", out.Field("ms", kernel.seconds * 1e3),
                      100 * out.Field("share", kernel.share), out.Field("gflops", kernel.gflops),
                      has_roofline ? roofline : "", out.Field("kernel", kernel.name)),
      out.Field("description", kernel.description), ListNodes(out.Field("nodes", kernel.nodes)));
  return out;
}

void AddProfile(const ModelProfile& profile, Description& out) {
  const bool has_roofline = profile.limits.IsKnown();
  out.Line("        ms  share  GFLOP/s", has_roofline ? " roofline bound  " : "",
           "  kernel     computes  <- nodes");
  out.json["profile"] = Json::array();
  double total = 0;
  for (const KernelProfile& kernel : profile.kernels) {
    out.json["profile"].push_back(out.Take(DescribeKernel(kernel, has_roofline)));
    total += kernel.seconds;
  }
  out.Line(absl::StrFormat("%10.4f in ", total * 1e3),
           FormatCount(std::ssize(profile.kernels), "call"));
  if (!has_roofline) return;
  out.Line(absl::StrFormat("Roofline: %.1f GFLOP/s in float32, %.1f GB/s from memory",
                           out.Field("peak_gflops", profile.limits.flops_per_second / 1e9),
                           out.Field("bandwidth_gbs", profile.limits.bytes_per_second / 1e9)));
}

// What the JSON calls something, and what the text says.
struct Wording {
  const char* name;
  const char* words;
};

Wording WordingOf(autotuner::TuneEnd end) {
  if (end == autotuner::TuneEnd::kExhausted) return {"exhausted", "; no schedule is left to try"};
  if (end == autotuner::TuneEnd::kConverged)
    return {"converged", "; stopped early, since nothing more was gained"};
  if (end == autotuner::TuneEnd::kStopped) return {"interrupted", ""};
  return {end == autotuner::TuneEnd::kTimeSpent ? "time" : "trials", ""};
}

Wording WordingOf(ReferenceKind kind) {
  if (kind == ReferenceKind::kExpected) return {"expected", "the expected outputs"};
  if (kind == ReferenceKind::kInterpreter) return {"interpreter", "the interpreter"};
  return {"unscheduled", "unscheduled code"};
}

std::string Say(const char* field, const Wording& wording, Description& out) {
  out.json[field] = wording.name;
  return wording.words;
}

std::string CountTrials(const autotuner::TuneSummary& summary, Description& out) {
  std::vector<std::string> failures;
  out.json["failures"] = Json::object();
  for (const auto& [outcome, count] : summary.failures) {
    out.json["failures"][std::string(autotuner::OutcomeName(outcome))] = count;
    failures.push_back(absl::StrCat(count, " ", autotuner::OutcomeName(outcome)));
  }
  const int64_t earlier = out.Field("earlier_trials", summary.earlier_trials);
  return absl::StrCat(FormatCount(out.Field("trials", summary.trials), "trial"), " in ",
                      FormatDuration(out.Field("seconds", summary.elapsed_seconds)),
                      earlier > 0 ? absl::StrCat(", after ", earlier, " earlier") : "",
                      "; failed: ", failures.empty() ? "none" : absl::StrJoin(failures, ", "),
                      Say("ended_by", WordingOf(summary.end), out));
}

void AddVerdict(const std::optional<autotuner::Verdict>& verdict, std::string_view title,
                Description& out) {
  if (!verdict) return;
  const double before = verdict->untuned_seconds;
  const double after = verdict->use_tuned ? verdict->tuned_seconds : before;
  out.json.update({{"before_ms", before * 1e3}, {"after_ms", after * 1e3}});
  out.Line(title, ": ", FormatLatency(before), " before, ", FormatLatency(after), " after ",
           out.Field("uses_tuned", verdict->use_tuned)
               ? absl::StrFormat("(%.2fx)", before / after)
               : absl::StrCat("(the tuned schedules took ", FormatLatency(verdict->tuned_seconds),
                              ", so the first ones stay)"));
}

Description DescribeDivergence(const DivergentKernel& kernel) {
  Description out = {{{"nodes", kernel.nodes}, {"trace", kernel.trace}}};
  out.Line("First kernel that diverges: ", out.Field("kernel", kernel.name), ", in call ",
           out.Field("call", kernel.call));
  out.Line("  computes: ", out.Field("description", kernel.description));
  if (!kernel.nodes.empty()) out.Line("  nodes:    ", absl::StrJoin(kernel.nodes, ", "));
  const Wording source =
      kernel.from_record ? Wording{"record", "a record"} : Wording{"estimate", "the cost model"};
  out.Line("  schedule: from ", Say("schedule", source, out));
  out.Line("  workload: ", out.Field("workload", kernel.workload_key));
  out.Line("  output ", out.Field("output", kernel.output), ": ",
           out.Field("mismatch", kernel.mismatch));
  return out;
}

std::string AdviceOn(const VerifyResult& failed) {
  if (failed.is_library)
    return "To find the kernel, verify the model itself, with the flags that it was compiled with.";
  if (NamesVerilog(failed.target.cpu))
    return "To see whether the design is the cause, verify the model without --target.";
  if (!failed.checked_kernels)
    return "The kernels were not checked one by one, since this machine cannot run them.";
  return absl::StrCat(
      "Every kernel agrees with its definition. The cause is ",
      failed.reference == ReferenceKind::kExpected ? "in the inputs or expected outputs, or else "
                                                   : "",
      "rounding that the model amplifies, or a fault of hone's outside the kernels.");
}

}  // namespace

Description Describe(const CompileResult& result) {
  Description out = {{{"model", result.model},
                      {"calls", result.calls},
                      {"kernels", result.kernels.size()},
                      {"from_records", result.Count(SourceKind::kRecord)},
                      {"from_related", result.Count(SourceKind::kRelated)},
                      {"from_estimate", result.Count(SourceKind::kEstimate)},
                      {"trained_records", result.cost_model.trained_records},
                      {"nearby_records", result.cost_model.nearby_records},
                      {"weight_bytes", result.weight_bytes}}};
  const std::string arena = FormatBytes(out.Field("arena_bytes", result.arena_bytes));
  out.Line("Wrote ", out.Field("output", result.output),
           result.header.empty() ? "" : " and " + out.Field("header", result.header), " for ",
           NameTarget(result.target, out), ": ",
           FormatBytes(out.Field("library_bytes", result.library_bytes)), ", and ",
           result.has_open_sizes ? "working memory that follows the sizes"
                                 : arena + " of working memory");
  out.Line(DescribeOrigins(result));
  out.json["schedules"] = Json::array();
  for (const KernelSource& kernel : result.kernels) {
    constexpr const char* kSources[] = {"record", "related", "estimate"};
    out.json["schedules"].push_back({{"kernel", kernel.name},
                                     {"description", kernel.description},
                                     {"workload", kernel.workload},
                                     {"source", kSources[static_cast<size_t>(kernel.kind)]},
                                     {"reason", kernel.reason}});
  }
  for (const CompileResult& other : result.other_targets) {
    out.Line("Or else for ", other.target.cpu, ", ", DescribeOrigins(other));
    out.json["other_targets"].push_back(Describe(other).json);
  }
  return out;
}

Description Describe(const TuneResult& result) {
  Description out;
  out.Line("Tuned ", out.Field("model", result.model), " for ", NameTarget(result.target, out),
           ": ", CountTrials(result.summary, out));
  out.Line("Records: ", out.Field("database", result.database));
  if (const auto& verdict = result.summary.verdict; verdict && IsC(result.target)) {
    const auto count = [&](const char* field, double seconds) {
      return out.Field(field, std::llround(seconds / autotuner::kSecondsOfInstruction));
    };
    out.Line("Instructions: ", count("before_instructions", verdict->untuned_seconds), " before, ",
             count("after_instructions", verdict->tuned_seconds), " after");
    return out;
  }
  const bool is_emulated = result.target.cpu == kEmulatedCpu;
  if (is_emulated) out.json["emulated"] = true;
  const std::string title = is_emulated ? "Emulated latency" : "Latency";
  AddVerdict(result.summary.verdict, title, out);
  for (const TuneRound& round : result.rounds) {
    Description part = {{{"shapes", round.shapes}, {"trials", round.summary.trials}}};
    AddVerdict(round.summary.verdict, title + " at " + round.shapes, part);
    out.json["typical_shapes"].push_back(out.Take(part));
  }
  if (result.library) out.json["library"] = out.Take(Describe(*result.library));
  return out;
}

Description Describe(const RunResult& result) {
  Description out = {
      {{"model", result.model}, {"threads", result.threads}, {"outputs", Json::array()}}};
  if (result.is_emulated) out.json["emulated"] = true;
  for (const auto& [name, array] : result.outputs) {
    out.Line(name, ": ", ToString(Type::Of(array)), " = ", Preview(array));
    out.json["outputs"].push_back(
        {{"name", name}, {"dtype", DTypeName(array.type())}, {"shape", array.shape()}});
  }
  if (const std::optional<BoardFigures>& board = result.on_board) {
    out.Line(out.Field("instructions", board->instructions), " instructions, ",
             out.Field("flash_bytes", board->flash_bytes), " bytes of flash, ",
             out.Field("ram_bytes", board->ram_bytes), " of RAM (",
             out.Field("arena_bytes", board->workspace_bytes), " of workspace)");
  }
  if (result.cycles) out.Line(out.Field("latency_cycles", *result.cycles), " cycles in Verilator");
  if (result.profile && result.is_emulated)
    out.Line("Emulated, so none of this is a processor's speed:");
  if (result.profile) AddProfile(*result.profile, out);
  if (const std::optional<Latency>& latency = result.latency) {
    const auto time = [&](const char* field, double seconds) {
      out.json[field] = seconds * 1e3;
      return FormatLatency(seconds);
    };
    out.Line(result.is_emulated ? "Emulated median " : "Median ",
             time("median_ms", latency->median_seconds), " over ",
             FormatCount(out.Field("repeat", latency->runs), "run"), " on ",
             FormatCount(result.threads, "thread"), " (fastest ",
             time("min_ms", latency->min_seconds), ", slowest ",
             time("max_ms", latency->max_seconds), ")");
  }
  return out;
}

Description Describe(const VerifyResult& result) {
  Description out = {{{"matches", result.Matches()}, {"outputs", Json::array()}}};
  out.Line("Compared ", out.Field("model", result.model), " for ", NameTarget(result.target, out),
           ", with ", Say("reference", WordingOf(result.reference), out));
  const bool ran_often = out.Field("runs", result.runs).size() > 1;
  if (ran_often) out.Line("Ran it on:\n  ", absl::StrJoin(result.runs, "\n  "));
  for (const auto& [name, mismatch, error, tolerance, run] : result.outputs) {
    Description part = {{{"name", name}, {"relative_error", error}, {"tolerance", tolerance}}};
    if (part.Field("matches", mismatch.empty())) {
      part.Line(name, absl::StrFormat(": matches, with a relative error of %.2g", error));
    } else {
      const std::string where = " (on " + part.Field("run", run) + ")";
      part.Line(name, ": differs: ", part.Field("mismatch", mismatch), ran_often ? where : "");
    }
    out.json["outputs"].push_back(out.Take(part));
  }
  if (result.divergence) {
    out.json["divergence"] = out.Take(DescribeDivergence(*result.divergence));
  } else if (!result.Matches()) {
    out.Line(AdviceOn(result));
  }
  if (!result.dump.empty()) out.Line("Wrote its tensors to ", out.Field("dump", result.dump));
  return out;
}

std::string ToChromeTrace(const std::string& model, const ModelProfile& profile) {
  Json events = Json::array();
  events.push_back(
      {{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", model}}}});
  double start = 0;
  for (const KernelProfile& kernel : profile.kernels) {
    const double microseconds = kernel.seconds * 1e6;
    events.push_back({{"name", kernel.description},
                      {"cat", "kernel"},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", start},
                      {"dur", microseconds},
                      {"args", DescribeKernel(kernel, profile.limits.IsKnown()).json}});
    start += microseconds;
  }
  return Dump({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace hone::api
