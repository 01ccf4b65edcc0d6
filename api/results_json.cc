#include "api/results_json.h"

#include <string>
#include <string_view>

#include "support/json.h"

namespace hone::api {
namespace {

std::string_view EndName(TuneEnd end) {
  switch (end) {
    case TuneEnd::kTimeSpent:
      return "time";
    case TuneEnd::kTrialsSpent:
      return "trials";
    case TuneEnd::kExhausted:
      return "exhausted";
    case TuneEnd::kConverged:
      return "converged";
    case TuneEnd::kStopped:
      break;
  }
  return "interrupted";
}

Json Fields(const KernelSource& kernel) {
  constexpr const char* kSources[] = {"record", "related", "estimate"};
  return {{"kernel", kernel.name},
          {"description", kernel.description},
          {"workload", kernel.workload},
          {"source", kSources[static_cast<size_t>(kernel.kind)]},
          {"reason", kernel.reason}};
}

Json Fields(const KernelProfile& kernel) {
  return {{"kernel", kernel.name},
          {"description", kernel.description},
          {"ms", kernel.seconds * 1e3},
          {"share", kernel.share},
          {"flops", kernel.flops},
          {"bytes", kernel.bytes},
          {"gflops", kernel.gflops},
          {"roofline", kernel.roofline},
          {"bound", kernel.memory_bound ? "memory" : "compute"},
          {"nodes", kernel.nodes}};
}

std::string_view ReferenceName(ReferenceKind kind) {
  if (kind == ReferenceKind::kExpected) return "expected";
  return kind == ReferenceKind::kInterpreter ? "interpreter" : "unscheduled";
}

}  // namespace

Json ToJson(const CompileResult& result) {
  Json schedules = Json::array();
  for (const KernelSource& kernel : result.kernels) schedules.push_back(Fields(kernel));
  Json json = {{"model", result.model},
               {"output", result.output},
               {"target", result.target.cpu},
               {"threads", result.target.threads},
               {"calls", result.calls},
               {"kernels", result.kernels.size()},
               {"from_records", result.Count(SourceKind::kRecord)},
               {"from_related", result.Count(SourceKind::kRelated)},
               {"from_estimate", result.Count(SourceKind::kEstimate)},
               {"trained_records", result.cost_model.trained_records},
               {"nearby_records", result.cost_model.nearby_records},
               {"library_bytes", result.library_bytes},
               {"weight_bytes", result.weight_bytes},
               {"arena_bytes", result.arena_bytes},
               {"schedules", schedules}};
  if (!result.header.empty()) json["header"] = result.header;
  for (const CompileResult& other : result.other_targets)
    json["other_targets"].push_back(ToJson(other));
  return json;
}

Json ToJson(const TuneResult& result) {
  const TuneSummary& summary = result.summary;
  Json json = {{"model", result.model},
               {"database", result.database},
               {"target", result.target.cpu},
               {"threads", result.target.threads},
               {"ended_by", EndName(summary.end)},
               {"seconds", summary.elapsed_seconds},
               {"trials", summary.trials},
               {"earlier_trials", summary.earlier_trials},
               {"failures", Json::object()}};
  for (const auto& [outcome, count] : summary.failures) {
    json["failures"][std::string(OutcomeName(outcome))] = count;
  }
  const auto add_verdict = [](const std::optional<Verdict>& verdict, Json& fields) {
    if (!verdict) return;
    fields["before_ms"] = verdict->untuned_seconds * 1e3;
    fields["after_ms"] =
        (verdict->use_tuned ? verdict->tuned_seconds : verdict->untuned_seconds) * 1e3;
    fields["uses_tuned"] = verdict->use_tuned;
  };
  add_verdict(summary.verdict, json);
  for (const TuneRound& round : result.rounds) {
    json["typical_shapes"].push_back({{"shapes", round.shapes}, {"trials", round.summary.trials}});
    add_verdict(round.summary.verdict, json["typical_shapes"].back());
  }
  if (result.target.cpu == kEmulatedCpu) json["emulated"] = true;
  if (result.library) json["library"] = ToJson(*result.library);
  return json;
}

Json ToJson(const RunResult& result) {
  Json json = {{"model", result.model}, {"threads", result.threads}, {"outputs", Json::array()}};
  if (result.is_emulated) json["emulated"] = true;
  for (const auto& [name, array] : result.outputs) {
    json["outputs"].push_back(
        {{"name", name}, {"dtype", DTypeName(array.type())}, {"shape", array.shape()}});
  }
  if (const std::optional<Latency>& latency = result.latency) {
    json["repeat"] = latency->runs;
    json["median_ms"] = latency->median_seconds * 1e3;
    json["min_ms"] = latency->min_seconds * 1e3;
    json["max_ms"] = latency->max_seconds * 1e3;
  }
  if (result.profile) {
    const MachineLimits& limits = result.profile->limits;
    if (limits.IsKnown()) {
      json["peak_gflops"] = limits.flops_per_second / 1e9;
      json["bandwidth_gbs"] = limits.bytes_per_second / 1e9;
    }
    json["profile"] = Json::array();
    for (const KernelProfile& kernel : result.profile->kernels) {
      Json& entry = json["profile"].emplace_back(Fields(kernel));
      if (!limits.IsKnown()) entry["roofline"] = entry["bound"] = nullptr;
    }
  }
  return json;
}

Json ToJson(const VerifyResult& result) {
  Json json = {{"model", result.model},
               {"target", result.target.cpu},
               {"threads", result.target.threads},
               {"reference", ReferenceName(result.reference)},
               {"runs", result.runs},
               {"matches", result.Matches()},
               {"outputs", Json::array()}};
  for (const auto& [name, mismatch, relative_error, tolerance, run] : result.outputs) {
    Json output = {{"name", name},
                   {"matches", mismatch.empty()},
                   {"relative_error", relative_error},
                   {"tolerance", tolerance}};
    if (!mismatch.empty()) output.update({{"mismatch", mismatch}, {"run", run}});
    json["outputs"].push_back(output);
  }
  if (const std::optional<DivergentKernel>& kernel = result.divergence) {
    json["divergence"] = {{"call", kernel->call},
                          {"kernel", kernel->name},
                          {"description", kernel->description},
                          {"nodes", kernel->nodes},
                          {"workload", kernel->workload_key},
                          {"schedule", kernel->from_record ? "record" : "estimate"},
                          {"trace", kernel->trace},
                          {"output", kernel->output},
                          {"mismatch", kernel->mismatch}};
  }
  if (!result.dump.empty()) json["dump"] = result.dump;
  return json;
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
                      {"args", Fields(kernel)}});
    start += microseconds;
  }
  return Dump({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace hone::api
