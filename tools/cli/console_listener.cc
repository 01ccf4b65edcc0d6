#include "tools/cli/console_listener.h"

#include "tools/cli/console.h"

namespace hone::cli {
namespace {

std::atomic<bool> is_interrupted = false;

}  // namespace

void ConsoleListener::Note(std::string_view message) { PrintNote(message); }
void ConsoleListener::Warn(std::string_view message) { PrintWarning(message); }

const std::atomic<bool>* ConsoleListener::SearchStarts(std::optional<double> seconds,
                                                       std::optional<int64_t> trials) {
  display_.emplace(seconds, trials, TerminalColumns());
  if (progress_lines_) display_->PrintForProgram();
  struct sigaction action = {};
  action.sa_handler = [](int) { is_interrupted = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &old_interrupt_);
  sigaction(SIGTERM, &action, &old_terminate_);
  return &is_interrupted;
}

void ConsoleListener::SearchProgresses(const autotuner::TuneProgress& progress) {
  PrintProgress(display_->Update(progress));
}

void ConsoleListener::SearchEnds() {
  PrintProgress(display_->Finish());
  sigaction(SIGINT, &old_interrupt_, nullptr);
  sigaction(SIGTERM, &old_terminate_, nullptr);
}

}  // namespace hone::cli
