// How each option of a decision has fared against the best schedule, over all of a network's
// workloads. A ranker from another processor may shun options that are the best on this one, and
// learns otherwise only if they are measured.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "compiler/schedule/trace.h"

namespace hone::autotuner {

// Thread-safe.
class OptionLedger {
 public:
  // Credits the options in which `tried` differs from `incumbent`. `ratio` is of their times.
  void Add(const schedule::Trace& tried, const schedule::Trace& incumbent, double ratio);

  // The logarithm of the ratio to hope for: below 0 for a new option, and for one that has won.
  double Hope(const std::string& decision, int64_t option) const;

 private:
  struct Account {
    double best = 0;
    int trials = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int64_t>, Account> accounts_;
};

}  // namespace hone::autotuner
