#include "tools/cli/tune_with_progress.h"

#include <signal.h>

#include <atomic>
#include <string>

#include "models/ranker/pretrained.h"
#include "support/status.h"
#include "tools/cli/console.h"
#include "tools/cli/progress.h"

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

}  // namespace

absl::StatusOr<TuneSummary> TuneWithProgress(const TuneCommand& command, const KernelGraph& graph,
                                             const Target& target, Database& database,
                                             Device& device) {
  HONE_ASSIGN_OR_RETURN(const Ranker pretrained, PretrainedRanker(target));
  const StopSignals signals;
  ProgressDisplay display(command.seconds, command.trials, TerminalColumns());
  if (command.progress_lines) display.PrintForProgram();
  const TuneOptions options{
      .seconds = command.seconds,
      .trials = command.trials,
      .seed = command.seed,
      .only_missing = command.missing,
      .stop_early = !command.no_early_stop,
      .shard = command.shard,
      .on_progress = [&](const TuneProgress& progress) { PrintProgress(display.Update(progress)); },
      .stop = signals.flag()};
  absl::StatusOr<TuneSummary> summary = Tune(graph, target, pretrained, database, device, options);
  PrintProgress(display.Finish());
  HONE_RETURN_IF_ERROR(summary.status());
  for (const std::string& warning : summary->warnings) PrintWarning(warning);
  return summary;
}

}  // namespace hone
