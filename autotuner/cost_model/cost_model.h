// Predicts which of a workload's schedules are fast, learning from measurements of all workloads.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/loop/cost.h"

namespace hone {

// Workloads are numbered by the caller, from 0. Times compare only within one workload.
class CostModel {
 public:
  virtual ~CostModel() = default;

  // `time` is positive, in any unit that stays the same for the workload.
  virtual void Learn(int workload, const Cost& cost, double time) = 0;

  // A score for each candidate; lower is faster. May train first.
  virtual absl::StatusOr<std::vector<double>> Rank(int workload,
                                                   std::span<const Cost* const> candidates) = 0;
};

// Boosted trees that correct the analytic estimate, which ranks alone until there is data. Runs on
// the caller's thread only, and the same calls give the same scores.
std::unique_ptr<CostModel> MakeBoostedCostModel();

}  // namespace hone
