#include "absl/strings/str_format.h"
#include "support/status.h"
#include "support/units.h"
#include "tools/cli/commands.h"

namespace hone::cli {
namespace {

Description Describe(const api::BenchedNetwork& network, const autotuner::MachineLimits& limits) {
  const auto& latency = network.latency;
  Description out = {{{"earlier_trials", network.earlier_trials},
                      {"repeat", latency.runs},
                      {"median_ms", latency.median_seconds * 1e3},
                      {"min_ms", latency.min_seconds * 1e3},
                      {"max_ms", latency.max_seconds * 1e3}}};
  const double gflops = out.Field("gflop", network.gflop) / latency.median_seconds;
  const double share = out.Field("share_of_peak", gflops * 1e9 / limits.flops_per_second);
  out.Line(absl::StrFormat("%10s %8.1f %8s %7d  ", FormatLatency(latency.median_seconds), gflops,
                           limits.IsKnown() ? absl::StrFormat("%.0f%%", 100 * share) : "-",
                           out.Field("trials", network.trials)),
           out.Field("model", network.model),
           network.library.empty() ? "" : " -> " + out.Field("library", network.library));
  return out;
}

Description Describe(const api::BenchResult& result) {
  Description out = {{{"date", result.date},
                      {"commit", result.commit},
                      {"processor", result.processor},
                      {"cpus", result.cpus},
                      {"peak_gflops", nullptr},
                      {"bandwidth_gb_per_s", nullptr},
                      {"target", result.target.cpu},
                      {"threads", result.target.threads},
                      {"seed", result.seed}}};
  if (result.time_limit_seconds) out.json["time_limit_seconds"] = *result.time_limit_seconds;
  if (result.trial_limit) out.json["trial_limit"] = *result.trial_limit;
  if (result.limits.IsKnown()) {
    out.Line(
        absl::StrFormat("%s, as %s on %s: peak %.0f GFLOP/s, memory %.1f GB/s", result.processor,
                        result.target.cpu, FormatCount(result.target.threads, "thread"),
                        out.Field("peak_gflops", result.limits.flops_per_second / 1e9),
                        out.Field("bandwidth_gb_per_s", result.limits.bytes_per_second / 1e9)));
  } else {
    out.Line(result.target.cpu, ", beside ", result.processor);
  }
  out.Line("    median  GFLOP/s  of peak  trials  model");
  for (const api::BenchedNetwork& network : result.networks)
    out.json["networks"].push_back(out.Take(Describe(network, result.limits)));
  out.Line("Saved as run ", out.Field("run", result.run), " in ",
           out.Field("history", result.history));
  return out;
}

}  // namespace

absl::Status Execute(const api::BenchOptions& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const api::BenchResult result, api::Bench(command));
  return PrintResult(form, Describe(result));
}

}  // namespace hone::cli
