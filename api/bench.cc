#include "api/bench.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "api/bench/bench_files.h"
#include "api/bench/bench_history.h"
#include "api/bench/bench_network.h"
#include "api/internal/inputs.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "api/internal/tune_graph.h"
#include "api/machine/target_choice.h"
#include "autotuner/measure/machine_limits.h"
#include "support/status.h"
#include "support/temporary_folder.h"

namespace hone::api {
namespace {

// A machine's speed drifts, so its limits are the best of probes spread over the run.
absl::Status Probe(Machine& machine, const Target& target, autotuner::MachineLimits& best) {
  HONE_ASSIGN_OR_RETURN(const autotuner::MachineLimits now, machine.Limits(target));
  best.flops_per_second = std::max(best.flops_per_second, now.flops_per_second);
  best.bytes_per_second = std::max(best.bytes_per_second, now.bytes_per_second);
  return absl::OkStatus();
}

TuneOptions ForModel(TuneOptions options, const std::string& model) {
  options.model = model;
  return options;
}

}  // namespace

absl::StatusOr<BenchResult> Bench(const BenchOptions& options) {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(options));
  if (machine->is_emulated())
    return InvalidError("the device is emulated, so it has no speed to report");
  HONE_ASSIGN_OR_RETURN(const Target target,
                        ChooseMeasuredTarget(*machine, options, "benchmarks run the code"));
  // A mistake in the last model should not cost the tuning time of all the others.
  for (const std::string& model : options.models) {
    HONE_ASSIGN_OR_RETURN(const Module module, LoadModule(ForModel(options, model)));
    HONE_RETURN_IF_ERROR(At(model, SeededInputs(InputsOf(module), SeedsOf(module)).status()));
  }
  HONE_ASSIGN_OR_RETURN(const std::string history_path, HistoryPath(options));
  // Both files are checked before either is created.
  HONE_RETURN_IF_ERROR(BenchHistory::Check(history_path));
  HONE_ASSIGN_OR_RETURN(const std::string records_path, WritableDatabasePath(options));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<autotuner::Database> records,
                        autotuner::OpenDatabase(records_path, autotuner::DatabaseAccess::kWrite));
  HONE_ASSIGN_OR_RETURN(BenchHistory history, BenchHistory::Open(history_path));
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder scratch, TemporaryFolder::Create());
  const bool keep = !options.libraries.empty();
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> libraries,
                        LibraryPaths(options, keep ? options.libraries : scratch.path()));

  BenchResult result{
      .history = history_path,
      .date = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone()),
      .commit = options.commit,
      .processor = machine->processor(),
      .cpus = machine->cpus(),
      .limits = {},
      .target = target,
      .time_limit_seconds = TimeLimit(options),
      .trial_limit = options.trials,
      .seed = options.seed,
      .networks = {}};
  HONE_RETURN_IF_ERROR(Probe(*machine, target, result.limits));
  for (size_t i = 0; i < options.models.size(); ++i) {
    TuneOptions tune = ForModel(options, options.models[i]);
    tune.output = libraries[i];
    options.listener->Note(
        absl::StrCat("tuning ", tune.model, ", ", i + 1, " of ", options.models.size()));
    HONE_ASSIGN_OR_RETURN(BenchedNetwork network, BenchNetwork(tune, *machine, target, *records));
    if (keep) network.library = tune.output;
    result.networks.push_back(std::move(network));
    HONE_RETURN_IF_ERROR(Probe(*machine, target, result.limits));
  }
  HONE_ASSIGN_OR_RETURN(result.run, history.Add(result));
  return result;
}

}  // namespace hone::api
