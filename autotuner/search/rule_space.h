#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/search/search_space.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::autotuner {

// The schedules that the compiler's rules derive. Borrows both arguments.
class RuleSpace : public SearchSpace {
 public:
  RuleSpace(const Workload& workload, const Target& target)
      : workload_(workload), target_(target) {}

  absl::StatusOr<std::vector<schedule::Trace>> Guesses() const override;
  absl::StatusOr<schedule::Trace> Derive(const schedule::Choices& choices,
                                         Random* random) const override;
  absl::StatusOr<loop::Cost> Estimate(const schedule::Trace& trace) const override;
  absl::StatusOr<schedule::Trace> KeepRowsOnCores(const schedule::Trace& trace) const override;

 protected:
  const Workload& workload() const { return workload_; }
  const Target& target() const { return target_; }

 private:
  const Workload& workload_;
  const Target& target_;
};

}  // namespace hone::autotuner
