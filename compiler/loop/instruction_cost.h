// What a core spends on the instructions of a nest, if every load hits L1.
#pragma once

#include <cstddef>
#include <vector>

#include "compiler/loop/kernel.h"
#include "compiler/loop/profile.h"
#include "compiler/target/target.h"

namespace hone::loop {

// Vector or scalar instructions alike.
struct InstructionCounts {
  double arithmetic = 0;
  double loads = 0;
  double stores = 0;
  double shuffles = 0;  // For gathering and scattering lanes.
  double masked = 0;    // Loads behind a condition.
};

// The straight-line code that a store and the tile loops round it become.
struct TileCost {
  const Store* store = nullptr;
  std::vector<const Profile*> loops;  // As a LoopStack.
  size_t tile_start = 0;              // The loops from here on are the tile's.
  double runs = 0;
  double results = 0;  // The different vectors that it stores.
  double copies = 0;   // Of the store, after unrolling.
  double lanes = 0;
  // For one run.
  double cycles = 0;
  double stalled = 0;  // Cycles of waiting for an accumulator.
  InstructionCounts counts;
};

// Totals for a phase.
struct InstructionCost {
  double cycles = 0;
  double loop_runs = 0;  // Of serial loops.
  double loop_iterations = 0;
  double branches = 0;
  double prefetches = 0;
  double code_size = 0;  // In instructions.
  std::vector<TileCost> tiles;
};

InstructionCost CountInstructions(const Kernel& kernel, const Profile& phase, const Target& target);

}  // namespace hone::loop
