#include "tools/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "support/units.h"

namespace hone::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

// A log gets a line every ten seconds at first, and fewer as the run goes on.
double LogInterval(double elapsed_seconds) { return std::clamp(elapsed_seconds / 10, 10.0, 300.0); }

}  // namespace

std::string ProgressDisplay::Update(const autotuner::TuneProgress& progress) {
  if (shown_ && shown_->phase == progress.phase) {
    const double interval =
        columns_ || is_for_program_ ? 0.2 : LogInterval(shown_->elapsed_seconds);
    if (progress.elapsed_seconds < shown_->elapsed_seconds + interval) return "";
  }
  shown_ = progress;
  const std::string line = Describe(progress);
  if (is_for_program_) return absl::StrCat("hone: progress: ", line, "\n");
  // A line that wrapped could not be erased.
  return columns_ ? absl::StrCat(kEraseLine, line.substr(0, *columns_ - 1)) : line + "\n";
}

std::string ProgressDisplay::Finish() const {
  return columns_ && shown_ ? std::string(kEraseLine) : "";
}

std::string ProgressDisplay::Describe(const autotuner::TuneProgress& progress) const {
  std::string line = seconds_ ? FormatDuration(*seconds_ - progress.elapsed_seconds) + " left"
                              : FormatDuration(progress.elapsed_seconds) + " spent";
  absl::StrAppend(&line, " | ",
                  trials_ ? absl::StrCat(progress.trials, " of ", FormatCount(*trials_, "trial"))
                          : FormatCount(progress.trials, "trial"));
  if (progress.failed_trials > 0) absl::StrAppend(&line, ", ", progress.failed_trials, " failed");
  if (progress.phase == autotuner::TunePhase::kStarting)
    return line + " | timing the first schedules";
  if (progress.phase == autotuner::TunePhase::kComparing)
    return line + " | timing the whole network";
  return absl::StrCat(line, " | estimated ", FormatLatency(progress.tuned_estimate_seconds),
                      ", from ", FormatLatency(progress.untuned_estimate_seconds));
}

std::optional<int> TerminalColumns() {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb")) {
    return std::nullopt;
  }
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace hone::cli
