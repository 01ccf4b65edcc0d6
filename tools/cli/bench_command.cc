#include "absl/strings/str_format.h"
#include "support/status.h"
#include "support/units.h"
#include "tools/cli/commands.h"

namespace hone::cli {
namespace {

double Gflops(const api::BenchedNetwork& network) {
  return network.gflop / network.latency.median_seconds;
}

double ShareOfPeak(const api::BenchedNetwork& network, const MachineLimits& limits) {
  return Gflops(network) * 1e9 / limits.flops_per_second;
}

std::string ToText(const api::BenchResult& result) {
  std::string text =
      absl::StrFormat("%s, as %s on %s: peak %.0f GFLOP/s, memory %.1f GB/s\n", result.processor,
                      result.target.cpu, FormatCount(result.target.threads, "thread"),
                      result.limits.flops_per_second / 1e9, result.limits.bytes_per_second / 1e9);
  const bool has_peak = result.limits.IsKnown();
  if (!has_peak) text = absl::StrFormat("%s, beside %s\n", result.target.cpu, result.processor);
  absl::StrAppendFormat(&text, "%10s %8s %8s %7s  %s\n", "median", "GFLOP/s", "of peak", "trials",
                        "model");
  for (const api::BenchedNetwork& network : result.networks) {
    const std::string share = absl::StrFormat("%.0f%%", 100 * ShareOfPeak(network, result.limits));
    absl::StrAppendFormat(&text, "%10s %8.1f %8s %7d  %s%s%s\n",
                          FormatLatency(network.latency.median_seconds), Gflops(network),
                          has_peak ? share : "-", network.trials, network.model,
                          network.library.empty() ? "" : " -> ", network.library);
  }
  absl::StrAppendFormat(&text, "Saved as run %d in %s\n", result.run, result.history);
  return text;
}

Json ToJson(const api::BenchResult& result) {
  Json json = {{"run", result.run},
               {"history", result.history},
               {"date", result.date},
               {"commit", result.commit},
               {"processor", result.processor},
               {"cpus", result.cpus},
               {"peak_gflops", result.limits.flops_per_second / 1e9},
               {"bandwidth_gb_per_s", result.limits.bytes_per_second / 1e9},
               {"target", result.target.cpu},
               {"threads", result.target.threads},
               {"seed", result.seed}};
  if (!result.limits.IsKnown()) json["peak_gflops"] = json["bandwidth_gb_per_s"] = nullptr;
  if (result.time_limit_seconds) json["time_limit_seconds"] = *result.time_limit_seconds;
  if (result.trial_limit) json["trial_limit"] = *result.trial_limit;
  for (const api::BenchedNetwork& network : result.networks) {
    Json entry = {{"model", network.model},
                  {"trials", network.trials},
                  {"earlier_trials", network.earlier_trials},
                  {"gflop", network.gflop},
                  {"repeat", network.latency.runs},
                  {"median_ms", network.latency.median_seconds * 1e3},
                  {"min_ms", network.latency.min_seconds * 1e3},
                  {"max_ms", network.latency.max_seconds * 1e3},
                  {"share_of_peak", ShareOfPeak(network, result.limits)}};
    if (!network.library.empty()) entry["library"] = network.library;
    json["networks"].push_back(entry);
  }
  return json;
}

}  // namespace

absl::Status Execute(const api::BenchOptions& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const api::BenchResult result, api::Bench(command));
  return PrintResult(form, ToJson(result), ToText(result));
}

}  // namespace hone::cli
