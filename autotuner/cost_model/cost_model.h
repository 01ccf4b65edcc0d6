// Predicts which of a workload's schedules are fast, learning from measurements of all workloads.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "compiler/loop/cost.h"

namespace hone::autotuner {

// Workloads are numbered by the caller, from 0. Times compare only within one workload.
// Thread-safe.
class CostModel {
 public:
  virtual ~CostModel() = default;

  // `time` is positive, in any unit that stays the same for the workload.
  virtual void Learn(int workload, const loop::Cost& cost, double time) = 0;

  // A score for each of one workload's candidates; lower is faster. May train first.
  virtual absl::StatusOr<std::vector<double>> Rank(
      std::span<const loop::Cost* const> candidates) = 0;
};

// Refines `start`, which ranks alone until there is data. Runs on the caller's thread only, and the
// same calls give the same scores.
std::unique_ptr<CostModel> MakeBoostedCostModel(Ranker start = {});

}  // namespace hone::autotuner
