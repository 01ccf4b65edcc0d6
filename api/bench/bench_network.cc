#include "api/bench/bench_network.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/internal/inputs.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "api/internal/running.h"
#include "api/internal/tune_graph.h"
#include "autotuner/tune.h"
#include "compiler/codegen/link/model.h"
#include "host/loaded_model.h"
#include "support/status.h"

namespace hone::api {
namespace {

absl::StatusOr<autotuner::TuneSummary> TuneAndCompile(const TuneOptions& options, Module module,
                                                      rpc::Device& device, const Target& target,
                                                      autotuner::Database& records) {
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(options, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, BuildNetwork(options, std::move(module)));
  HONE_ASSIGN_OR_RETURN(autotuner::TuneSummary summary,
                        TuneGraph(options, network.graph, target, records, device));
  if (summary.end == autotuner::TuneEnd::kStopped)
    return absl::CancelledError("interrupted; every measurement is saved, but not this run");
  HONE_ASSIGN_OR_RETURN(const NetworkSchedules schedules,
                        FindSchedules(options, records, network.graph, target, /*strict=*/false));
  HONE_RETURN_IF_ERROR(WriteLibrary(options, network, target, schedules, *file).status());
  return summary;
}

// Warms up, then times about a second of runs.
absl::StatusOr<Latency> TimeForASecond(RunnableModel& model, std::span<const Array> inputs) {
  HONE_ASSIGN_OR_RETURN(const ModelRun first, model.Run(inputs, {.warm_up = 0, .timed = 5}));
  const double runs = std::clamp(1 / std::ranges::min(first.times.calls), 5.0, 10'000.0);
  HONE_ASSIGN_OR_RETURN(const ModelRun run,
                        model.Run(inputs, {.warm_up = 2, .timed = static_cast<int>(runs)}));
  return SummarizeLatency(run.times.calls);
}

}  // namespace

absl::StatusOr<BenchedNetwork> BenchNetwork(const TuneOptions& options, Machine& machine,
                                            const Target& target, autotuner::Database& records) {
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(options));
  const absl::StatusOr<std::vector<Array>> inputs = SeededInputs(InputsOf(module), SeedsOf(module));
  HONE_RETURN_IF_ERROR(At(options.model, inputs.status()));
  HONE_ASSIGN_OR_RETURN(
      const autotuner::TuneSummary summary,
      TuneAndCompile(options, std::move(module), machine.device(), target, records));

  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<RunnableModel> model,
                        machine.Load(options.output, target.threads));
  BenchedNetwork network;
  network.model = options.model;
  network.trials = summary.trials;
  network.earlier_trials = summary.earlier_trials;
  for (const host::KernelDescription& kernel : model->description().kernels) {
    network.gflop += static_cast<double>(kernel.flops) / 1e9;
  }
  HONE_ASSIGN_OR_RETURN(network.latency, TimeForASecond(*model, *inputs));
  return network;
}

}  // namespace hone::api
