// Finds the schedule of highest throughput whose estimate fits a budget.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "hardware/design.h"

namespace hone::hardware {

// A pipeline is as fast as its slowest unit. So each candidate is an interval, for which every unit
// takes its cheapest schedule that keeps up.
class Search {
 public:
  Search(const Dataflow& dataflow, const Resources& budget);

  // `allowance` is the budget, or what measurements show that the estimate may reach.
  std::optional<Design> Fastest(const Resources& allowance);
  Design Smallest();
  // Says what the smallest takes, by the estimate or by a measurement.
  absl::Status RefuseBudget(const Resources& least) const;

 private:
  double ShareOfBudget(int unit, const UnitSchedule& schedule);
  UnitSchedule CheapestFor(int unit, int64_t interval);
  std::optional<Design> Fit(int64_t interval, const Resources& allowance);

  const Dataflow& dataflow_;
  Resources budget_;
  int64_t even_exchange_;  // The LUTs that are the same share of the budget as a block RAM.
  std::vector<std::vector<Shape>> options_;
  std::vector<int64_t> intervals_;  // Rising.
  std::map<std::pair<int, UnitSchedule>, double> shares_;
};

}  // namespace hone::hardware
