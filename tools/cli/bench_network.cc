#include "tools/cli/bench_network.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "autotuner/tune.h"
#include "compiler/codegen/link_model.h"
#include "runtime/runner/loaded_model.h"
#include "support/status.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/cli/library.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/progress.h"

namespace hone {
namespace {

absl::StatusOr<TuneSummary> TuneAndCompile(const TuneCommand& command, Module module,
                                           const Target& target, Database& records) {
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  ProgressDisplay display(command.seconds, command.trials, TerminalColumns());
  const absl::StatusOr<TuneSummary> summary =
      Tune(network.graph, target, records, {"/proc/self/exe", std::string(kWorkerCommand)},
           {.seconds = command.seconds,
            .trials = command.trials,
            .seed = command.seed,
            .on_progress = [&](const TuneProgress& now) { PrintProgress(display.Update(now)); }});
  PrintProgress(display.Finish());
  HONE_RETURN_IF_ERROR(summary.status());
  for (const std::string& warning : summary->warnings) PrintWarning(warning);
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<ScheduleSource> schedules,
                        FindSchedules(&records, network.graph, target, /*strict=*/false));
  HONE_RETURN_IF_ERROR(WriteLibrary(command, network, target, *schedules, *file).status());
  return *summary;
}

// Warms up, then times about a second of runs, and an odd number so that one is the median.
absl::StatusOr<Latency> TimeForASecond(LoadedModel& model) {
  HONE_ASSIGN_OR_RETURN(const std::vector<double> warm_up, model.Time(5));
  const int runs = static_cast<int>(std::clamp(1 / std::ranges::min(warm_up), 5.0, 10'000.0)) | 1;
  HONE_ASSIGN_OR_RETURN(std::vector<double> seconds, model.Time(runs));
  std::ranges::sort(seconds);
  return Latency{.runs = runs,
                 .median_seconds = seconds[runs / 2],
                 .min_seconds = seconds.front(),
                 .max_seconds = seconds.back()};
}

}  // namespace

absl::StatusOr<BenchedNetwork> BenchNetwork(const TuneCommand& command, const Target& target,
                                            Database& records) {
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  std::vector<ModelTensor> tensors;
  for (const Binding& parameter : module.main().parameters()) {
    tensors.push_back({.name = parameter.As<ParameterNode>()->name,
                       .type = parameter.type.dtype(),
                       .shape = parameter.type.shape()});
  }
  const absl::StatusOr<std::vector<Array>> inputs = SeededInputs(tensors);
  HONE_RETURN_IF_ERROR(At(command.model, inputs.status()));
  HONE_ASSIGN_OR_RETURN(const TuneSummary summary,
                        TuneAndCompile(command, std::move(module), target, records));

  HONE_ASSIGN_OR_RETURN(LoadedModel model, LoadedModel::Load(command.output, target.threads));
  for (size_t i = 0; i < inputs->size(); ++i) {
    HONE_RETURN_IF_ERROR(model.SetInput(model.description().inputs[i], (*inputs)[i].data()));
  }
  BenchedNetwork network;
  network.model = command.model;
  network.trials = summary.trials;
  network.earlier_trials = summary.earlier_trials;
  for (const KernelDescription& kernel : model.description().kernels) {
    network.gflop += static_cast<double>(kernel.flops) / 1e9;
  }
  HONE_ASSIGN_OR_RETURN(network.latency, TimeForASecond(model));
  return network;
}

}  // namespace hone
