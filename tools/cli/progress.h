#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "autotuner/tuning.h"

namespace hone::cli {

// Turns a tuning run's reports into text: one line that updates itself on a terminal, or an
// occasional plain line in a log.
class ProgressDisplay {
 public:
  // `columns` is the terminal's width, and absent for a log.
  ProgressDisplay(std::optional<double> seconds, std::optional<int64_t> trials,
                  std::optional<int> columns)
      : seconds_(seconds), trials_(trials), columns_(columns) {}

  // Each update is then a line with a prefix, for another program to show.
  void PrintForProgram() {
    columns_.reset();
    is_for_program_ = true;
  }

  // What to print now, which is often nothing.
  std::string Update(const autotuner::TuneProgress& progress);
  // What to print before any other text.
  std::string Finish() const;

 private:
  std::string Describe(const autotuner::TuneProgress& progress) const;

  std::optional<double> seconds_;
  std::optional<int64_t> trials_;
  std::optional<int> columns_;
  bool is_for_program_ = false;
  std::optional<autotuner::TuneProgress> shown_;
};

// The width of standard error, if that is a terminal that can rewrite a line.
std::optional<int> TerminalColumns();

}  // namespace hone::cli
