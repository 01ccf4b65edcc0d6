#pragma once

#include <atomic>
#include <csignal>
#include <optional>
#include <string_view>

#include "api/options.h"
#include "tools/cli/progress.h"

namespace hone::cli {

// Shows a job's notes and progress. During a search, Ctrl-C and SIGTERM stop it and not the
// process.
class ConsoleListener final : public api::Listener {
 public:
  explicit ConsoleListener(bool progress_lines) : progress_lines_(progress_lines) {}

  void Note(std::string_view message) override;
  void Warn(std::string_view message) override;
  const std::atomic<bool>* SearchStarts(std::optional<double> seconds,
                                        std::optional<int64_t> trials) override;
  void SearchProgresses(const autotuner::TuneProgress& progress) override;
  void SearchEnds() override;

 private:
  bool progress_lines_;
  std::optional<ProgressDisplay> display_;
  struct sigaction old_interrupt_ = {};
  struct sigaction old_terminate_ = {};
};

}  // namespace hone::cli
