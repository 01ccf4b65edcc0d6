#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autotuner/database/database.h"
#include "autotuner/tune.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/library.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/results.h"
#include "tools/cli/target_choice.h"
#include "tools/cli/tune_with_progress.h"
#include "tools/cli/units.h"

namespace hone {
namespace {

// Gives each of the typical shapes an equal share of the budget, however short its runs are.
absl::Status TuneInRounds(TuneCommand share, const Module& module, Database& database,
                          Device& device, TuneResult& result) {
  HONE_ASSIGN_OR_RETURN(const auto typical, TypicalShapes(share, module));
  const auto count = std::ssize(typical);
  if (share.seconds) *share.seconds /= static_cast<double>(count);
  if (share.trials) share.trials = (*share.trials + count - 1) / count;
  TuneSummary& total = result.summary;
  for (const std::vector<Shape>& shapes : typical) {
    HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(module, {&shapes, 1}));
    HONE_ASSIGN_OR_RETURN(const TuneSummary summary,
                          TuneWithProgress(share, network.graph, result.target, database, device));
    result.rounds.push_back({FormatShapes(network.names.inputs, shapes), summary});
    total.end = summary.end;
    total.elapsed_seconds += summary.elapsed_seconds;
    total.trials += summary.trials;
    total.earlier_trials += summary.earlier_trials;
    for (const auto& [outcome, failures] : summary.failures) total.failures[outcome] += failures;
    if (summary.end == TuneEnd::kStopped) break;
  }
  return absl::OkStatus();
}

// Schedules depend on sizes, and no size is assumed silently.
void SayAssumedShapes(const Network& network) {
  if (std::ranges::none_of(NameTensors(network.graph.inputs, network.names.inputs),
                           &ModelTensor::IsOpen))
    return;
  PrintNote(absl::StrCat(
      "tuning at ", FormatShapes(network.names.inputs, network.graph.control->typical_shapes[0]),
      "; choose other sizes with --typical-shapes"));
}

}  // namespace

absl::Status Execute(const TuneCommand& command) {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(command));
  HONE_ASSIGN_OR_RETURN(const Target target,
                        ChooseMeasuredTarget(*machine, command, "tuning runs the code"));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  const bool has_rounds = command.typical_shapes.size() > 1;
  const Module source = has_rounds ? module : Module();
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  if (command.typical_shapes.empty()) SayAssumedShapes(network);
  // Only now, so that a bad model creates no database.
  HONE_ASSIGN_OR_RETURN(const std::string path, WritableDatabasePath(command));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> database,
                        OpenDatabase(path, DatabaseAccess::kWrite));

  if (machine->is_emulated()) PrintWarning(kEmulatedWarning);
  TuneResult result{
      .model = command.model, .database = path, .target = target, .summary = {}, .library = {}};
  if (has_rounds) {
    HONE_RETURN_IF_ERROR(TuneInRounds(command, source, *database, machine->device(), result));
  } else {
    HONE_ASSIGN_OR_RETURN(result.summary, TuneWithProgress(command, network.graph, target,
                                                           *database, machine->device()));
  }
  const bool stopped = result.summary.end == TuneEnd::kStopped;
  if (file && !stopped) {
    HONE_ASSIGN_OR_RETURN(const NetworkSchedules schedules,
                          FindSchedules(*database, network.graph, target, /*strict=*/false));
    HONE_ASSIGN_OR_RETURN(result.library, WriteLibrary(command, network, target, schedules, *file));
  }
  HONE_RETURN_IF_ERROR(PrintResult(command.json ? ToJson(result) : ToText(result)));
  if (!stopped) return absl::OkStatus();
  return absl::CancelledError(absl::StrCat(
      "interrupted", file ? absl::StrCat(" before writing ", command.output) : "",
      "; every measurement is saved, so tune again to go on, or compile with what there is"));
}

}  // namespace hone
