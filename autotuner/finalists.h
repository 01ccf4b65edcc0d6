// The schedules of one workload that deserve a turn in the running network.
#pragma once

#include <map>
#include <vector>

#include "compiler/schedule/space.h"
#include "compiler/schedule/trace.h"

namespace hone::autotuner {

// A trial times a kernel alone, so it cannot be trusted on the decisions that concern its
// neighbours. This keeps the fastest schedule for each way of taking those.
class Finalists {
 public:
  // Times are relative to any one schedule.
  void Add(const schedule::Trace& trace, double time);

  // Those that take these decisions otherwise than `best` and came near it, fastest first.
  std::vector<schedule::Trace> RivalsOf(const schedule::Trace& best, double time) const;

 private:
  struct Timed {
    schedule::Trace trace;
    double time;
  };

  std::map<schedule::Choices, Timed> fastest_;
};

}  // namespace hone::autotuner
