// A schedule as data: the primitives that were applied, and apart from them the decisions that
// the rules took. Replay needs only the steps, so a stored trace outlives changes to the rules.
// Mutation needs only the decisions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace hone::schedule {

inline constexpr int kTraceVersion = 1;

struct Step {
  std::string primitive;
  std::vector<int64_t> arguments;

  friend bool operator==(const Step&, const Step&) = default;
};

struct Decision {
  std::string name;  // Such as "s2.tile". Like workloads have like names.
  int64_t value = 0;
  // What else it could have been, with similar values adjacent. Not stored.
  std::vector<int64_t> options;
};

// The empty trace is the trivial schedule: each stage as plain scalar loops, on one thread.
struct Trace {
  std::vector<Decision> decisions;
  std::vector<Step> steps;  // Traces with equal steps give the same kernel.
};

std::string ToString(const Trace& trace);
absl::StatusOr<Trace> ParseTrace(std::string_view text);

}  // namespace hone::schedule
