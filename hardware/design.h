// A whole network under a schedule.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "hardware/circuit/circuit.h"
#include "hardware/resources.h"

namespace hone::hardware {

// It points into its dataflow.
struct Design {
  const Dataflow* dataflow = nullptr;
  Schedule schedule;
  std::vector<Circuit> circuits = {};  // One for each unit.
  int64_t interval = 0;
  Resources estimate = {};

  // An output's window is read without a clock, which a block RAM cannot be.
  int64_t LutsForBlockIn(size_t unit) const {
    return dataflow->units[unit].kind == Unit::Kind::kOutput ? INT32_MAX : schedule.luts_for_block;
  }
  // From the first element in to the last out, for one inference.
  int64_t Latency() const;
};

// ToDataflow, with each stream only as wide as its values can be.
absl::StatusOr<Dataflow> PlanDataflow(const driver::Network& network);

Design BuildDesign(const Dataflow& dataflow, Schedule schedule);

// The design's ports, cycles and resources, and those of each unit.
Json Report(const Design& design, const std::string& name);

}  // namespace hone::hardware
