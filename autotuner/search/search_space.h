#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/loop/cost.h"
#include "compiler/schedule/space.h"
#include "compiler/schedule/trace.h"
#include "support/random.h"

namespace hone::autotuner {

// One workload's schedules on one target. Thread-safe.
class SearchSpace {
 public:
  virtual ~SearchSpace() = default;

  // As GuessSchedules: at least one.
  virtual absl::StatusOr<std::vector<schedule::Trace>> Guesses() const = 0;
  // As DeriveSchedule.
  virtual absl::StatusOr<schedule::Trace> Derive(const schedule::Choices& choices,
                                                 Random* random) const = 0;
  // Fails if the trace does not replay.
  virtual absl::StatusOr<loop::Cost> Estimate(const schedule::Trace& trace) const = 0;

  // The like schedule in which each thread keeps its own rows. See schedule::KeepRowsOnCores.
  virtual absl::StatusOr<schedule::Trace> KeepRowsOnCores(const schedule::Trace& trace) const = 0;
};

}  // namespace hone::autotuner
