#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "tools/cli/results.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

std::string Dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

std::string_view EndName(TuneEnd end) {
  switch (end) {
    case TuneEnd::kTimeSpent:
      return "time";
    case TuneEnd::kTrialsSpent:
      return "trials";
    case TuneEnd::kExhausted:
      return "exhausted";
    case TuneEnd::kStopped:
      break;
  }
  return "interrupted";
}

Json Fields(const CompileResult& result) {
  return {{"model", result.model},
          {"output", result.output},
          {"target", result.target.cpu},
          {"threads", result.target.threads},
          {"calls", result.calls},
          {"kernels", result.from_records + result.from_estimate},
          {"from_records", result.from_records},
          {"from_estimate", result.from_estimate},
          {"library_bytes", result.library_bytes},
          {"weight_bytes", result.weight_bytes},
          {"arena_bytes", result.arena_bytes}};
}

}  // namespace

std::string ToJson(const CompileResult& result) { return Dump(Fields(result)); }

std::string ToJson(const TuneResult& result) {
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
  if (const std::optional<Verdict>& verdict = summary.verdict) {
    json["before_ms"] = verdict->untuned_seconds * 1e3;
    json["after_ms"] =
        (verdict->use_tuned ? verdict->tuned_seconds : verdict->untuned_seconds) * 1e3;
    json["uses_tuned"] = verdict->use_tuned;
  }
  if (result.library) json["library"] = Fields(*result.library);
  return Dump(json);
}

std::string ToJson(const RunResult& result) {
  Json json = {{"model", result.model}, {"threads", result.threads}, {"outputs", Json::array()}};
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
    json["profile"] = Json::array();
    for (const KernelProfile& kernel : *result.profile) {
      json["profile"].push_back({{"kernel", kernel.name},
                                 {"description", kernel.description},
                                 {"ms", kernel.seconds * 1e3},
                                 {"share", kernel.share},
                                 {"gflops", kernel.gflops},
                                 {"nodes", kernel.nodes}});
    }
  }
  return Dump(json);
}

}  // namespace hone
