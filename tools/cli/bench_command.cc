#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "autotuner/measure/machine_limits.h"
#include "support/status.h"
#include "tools/cli/bench_files.h"
#include "tools/cli/bench_history.h"
#include "tools/cli/bench_network.h"
#include "tools/cli/bench_result.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/target_choice.h"

namespace hone {
namespace {

// A machine's speed drifts, so its limits are the best of probes spread over the run.
absl::Status Probe(Machine& machine, const Target& target, MachineLimits& best) {
  if (target.gpu) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(const MachineLimits now, machine.Limits(target));
  best.flops_per_second = std::max(best.flops_per_second, now.flops_per_second);
  best.bytes_per_second = std::max(best.bytes_per_second, now.bytes_per_second);
  return absl::OkStatus();
}

TuneCommand ForModel(TuneCommand command, const std::string& model) {
  command.model = model;
  return command;
}

}  // namespace

absl::Status Execute(const BenchCommand& command) {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(command));
  if (machine->is_emulated())
    return InvalidError("the device is emulated, so it has no speed to report");
  HONE_ASSIGN_OR_RETURN(const Target target,
                        ChooseMeasuredTarget(*machine, command, "benchmarks run the code"));
  // A mistake in the last model should not cost the tuning time of all the others.
  for (const std::string& model : command.models) {
    HONE_RETURN_IF_ERROR(LoadModule(ForModel(command, model)).status());
  }
  HONE_ASSIGN_OR_RETURN(const std::string history_path, HistoryPath(command));
  // Both files are checked before either is created.
  HONE_RETURN_IF_ERROR(BenchHistory::Check(history_path));
  HONE_ASSIGN_OR_RETURN(const std::string records_path, WritableDatabasePath(command));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> records,
                        OpenDatabase(records_path, DatabaseAccess::kWrite));
  HONE_ASSIGN_OR_RETURN(BenchHistory history, BenchHistory::Open(history_path));
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder scratch, TemporaryFolder::Create());
  const bool keep = !command.libraries.empty();
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> libraries,
                        LibraryPaths(command, keep ? command.libraries : scratch.path()));

  BenchResult result{
      .history = history_path,
      .date = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone()),
      .commit = command.commit,
      .processor = machine->processor(),
      .cpus = machine->cpus(),
      .limits = {},
      .target = target,
      .time_limit_seconds = command.seconds,
      .trial_limit = command.trials,
      .seed = command.seed,
      .networks = {}};
  HONE_RETURN_IF_ERROR(Probe(*machine, target, result.limits));
  for (size_t i = 0; i < command.models.size(); ++i) {
    TuneCommand tune = ForModel(command, command.models[i]);
    tune.output = libraries[i];
    PrintNote(absl::StrCat("tuning ", tune.model, ", ", i + 1, " of ", command.models.size()));
    HONE_ASSIGN_OR_RETURN(BenchedNetwork network, BenchNetwork(tune, *machine, target, *records));
    if (keep) network.library = tune.output;
    result.networks.push_back(std::move(network));
    HONE_RETURN_IF_ERROR(Probe(*machine, target, result.limits));
  }
  HONE_ASSIGN_OR_RETURN(result.run, history.Add(result));
  return PrintResult(command.json ? ToJson(result) : ToText(result));
}

}  // namespace hone
