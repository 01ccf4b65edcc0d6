#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/loop/cost.h"
#include "compiler/schedule/space.h"
#include "compiler/schedule/trace.h"
#include "support/random.h"

namespace hone {

// One workload's schedules on one target. Thread-safe.
class SearchSpace {
 public:
  virtual ~SearchSpace() = default;

  // As GuessSchedules: at least one.
  virtual absl::StatusOr<std::vector<Trace>> Guesses() const = 0;
  // As DeriveSchedule.
  virtual absl::StatusOr<Trace> Derive(const Choices& choices, Random* random) const = 0;
  // Fails if the trace does not replay.
  virtual absl::StatusOr<Cost> Estimate(const Trace& trace) const = 0;
};

}  // namespace hone
