#include <signal.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autotuner/database/database.h"
#include "autotuner/tune.h"
#include "compiler/codegen/resolve_target.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/library.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/progress.h"
#include "tools/cli/results.h"

namespace hone {
namespace {

// While it lives, Ctrl-C and SIGTERM set a flag instead of ending the process.
class StopSignals {
 public:
  StopSignals() {
    struct sigaction action = {};
    action.sa_handler = [](int) { received_ = true; };
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, &old_interrupt_);
    sigaction(SIGTERM, &action, &old_terminate_);
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() {
    sigaction(SIGINT, &old_interrupt_, nullptr);
    sigaction(SIGTERM, &old_terminate_, nullptr);
  }

  const std::atomic<bool>* flag() const { return &received_; }

 private:
  static inline std::atomic<bool> received_ = false;  // NOLINT(readability-identifier-naming)
  struct sigaction old_interrupt_ = {};
  struct sigaction old_terminate_ = {};
};

absl::StatusOr<TuneSummary> TuneWithProgress(const TuneCommand& command, const KernelGraph& graph,
                                             const Target& target, Database& database) {
  const StopSignals signals;
  ProgressDisplay display(command.seconds, command.trials, TerminalColumns());
  const TuneOptions options{
      .seconds = command.seconds,
      .trials = command.trials,
      .seed = command.seed,
      .on_progress = [&](const TuneProgress& progress) { PrintProgress(display.Update(progress)); },
      .stop = signals.flag()};
  // This path stays the running program even if its file is replaced meanwhile.
  absl::StatusOr<TuneSummary> summary =
      Tune(graph, target, database, {"/proc/self/exe", std::string(kWorkerCommand)}, options);
  PrintProgress(display.Finish());
  return summary;
}

}  // namespace

absl::Status Execute(const TuneCommand& command) {
  HONE_ASSIGN_OR_RETURN(const Target target, ResolveTarget(command.target, command.threads));
  HONE_RETURN_IF_ERROR(At("tuning measures on this machine", CheckHostCanRun(target)));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  // Only now, so that a bad model creates no database.
  HONE_ASSIGN_OR_RETURN(const std::string path, WritableDatabasePath(command));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> database,
                        OpenDatabase(path, DatabaseAccess::kWrite));

  TuneResult result{
      .model = command.model, .database = path, .target = target, .summary = {}, .library = {}};
  HONE_ASSIGN_OR_RETURN(result.summary,
                        TuneWithProgress(command, network.graph, target, *database));
  for (const std::string& warning : result.summary.warnings) PrintWarning(warning);
  const bool stopped = result.summary.end == TuneEnd::kStopped;
  if (file && !stopped) {
    HONE_ASSIGN_OR_RETURN(const std::unique_ptr<ScheduleSource> schedules,
                          FindSchedules(database.get(), network.graph, target, /*strict=*/false));
    HONE_ASSIGN_OR_RETURN(result.library,
                          WriteLibrary(command, network, target, *schedules, *file));
  }
  HONE_RETURN_IF_ERROR(PrintResult(command.json ? ToJson(result) : ToText(result)));
  if (!stopped) return absl::OkStatus();
  return absl::CancelledError(absl::StrCat(
      "interrupted", file ? absl::StrCat(" before writing ", command.output) : "",
      "; every measurement is saved, so tune again to go on, or compile with what there is"));
}

}  // namespace hone
