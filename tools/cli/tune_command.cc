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

namespace hone {

absl::Status Execute(const TuneCommand& command) {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(command));
  HONE_ASSIGN_OR_RETURN(const Target target,
                        ChooseMeasuredTarget(*machine, command, "tuning runs the code"));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  // Only now, so that a bad model creates no database.
  HONE_ASSIGN_OR_RETURN(const std::string path, WritableDatabasePath(command));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> database,
                        OpenDatabase(path, DatabaseAccess::kWrite));

  if (machine->is_emulated()) PrintWarning(kEmulatedWarning);
  TuneResult result{
      .model = command.model, .database = path, .target = target, .summary = {}, .library = {}};
  HONE_ASSIGN_OR_RETURN(result.summary, TuneWithProgress(command, network.graph, target, *database,
                                                         machine->device()));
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
