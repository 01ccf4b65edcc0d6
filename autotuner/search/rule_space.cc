#include "autotuner/search/rule_space.h"

#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<std::vector<Trace>> RuleSpace::Guesses() const {
  return GuessSchedules(workload_, target_);
}

absl::StatusOr<Trace> RuleSpace::Derive(const Choices& choices, Random* random) const {
  return DeriveSchedule(workload_, target_, choices, random);
}

absl::StatusOr<Cost> RuleSpace::Estimate(const Trace& trace) const {
  HONE_ASSIGN_OR_RETURN(const LoweredWorkload lowered, Lower(workload_, trace, target_));
  return EstimateCost(lowered.kernel, target_);
}

}  // namespace hone
