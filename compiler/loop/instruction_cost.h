// What a core spends on the instructions of a nest, if every load hits L1.
#pragma once

#include "compiler/loop/kernel.h"
#include "compiler/loop/profile.h"
#include "compiler/target/target.h"

namespace hone {

// Totals for a phase, or for one statement in it.
struct InstructionCost {
  double cycles = 0;
  double arithmetic = 0;  // Vector or scalar instructions alike.
  double loads = 0;
  double stores = 0;
  double shuffles = 0;   // For gathering and scattering lanes.
  double masked = 0;     // Loads behind a condition.
  double stalled = 0;    // Cycles of waiting for an accumulator.
  double loop_runs = 0;  // Of serial loops.
  double loop_iterations = 0;
  double prefetches = 0;
  double code_size = 0;  // In instructions.

  // Of the statement that takes longest.
  struct Hottest {
    double cycles = 0;
    double accumulators = 0;
    double copies = 0;  // After unrolling.
    double lanes = 0;
    double loads = 0;  // In one iteration.
    double trips = 0;  // Of its innermost serial loop.
  } hottest;
};

InstructionCost CountInstructions(const Kernel& kernel, const Profile& phase, const Target& target);

}  // namespace hone
