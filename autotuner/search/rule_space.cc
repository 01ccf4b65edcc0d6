#include "autotuner/search/rule_space.h"

#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "support/status.h"

namespace hone::autotuner {

absl::StatusOr<std::vector<schedule::Trace>> RuleSpace::Guesses() const {
  return schedule::GuessSchedules(workload_, target_);
}

absl::StatusOr<schedule::Trace> RuleSpace::Derive(const schedule::Choices& choices,
                                                  Random* random) const {
  return schedule::DeriveSchedule(workload_, target_, choices, random);
}

absl::StatusOr<loop::Cost> RuleSpace::Estimate(const schedule::Trace& trace) const {
  HONE_ASSIGN_OR_RETURN(const schedule::LoweredWorkload lowered,
                        schedule::Lower(workload_, trace, target_));
  return loop::EstimateCost(lowered.kernel, target_);
}

absl::StatusOr<schedule::Trace> RuleSpace::KeepRowsOnCores(const schedule::Trace& trace) const {
  return schedule::KeepRowsOnCores(workload_, target_, trace);
}

}  // namespace hone::autotuner
