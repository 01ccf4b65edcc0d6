// When each group of each circuit starts. The data has no say in that, so it is known ahead.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hardware/circuit/circuit.h"

namespace hone::hardware {

// The cycles from one inference to the next: those of the slowest circuit.
int64_t IntervalOf(std::span<const Circuit> circuits);

// Gives each window what it holds when every circuit works at an even pace with that interval.
// Circuits that start their groups as early as they may are then at least as fast, and never stuck.
void SizeWindows(std::span<Circuit> circuits);

// For inputs that are offered back to back from cycle 0 and outputs that are always taken, the
// cycle in which the last element of each inference leaves.
std::vector<int64_t> PredictFinishes(const Dataflow& dataflow, std::span<const Circuit> circuits,
                                     int64_t inferences);

}  // namespace hone::hardware
