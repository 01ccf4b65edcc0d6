// The analytic estimate of one phase, with the terms behind it.
#pragma once

#include <memory>

#include "compiler/loop/instruction_cost.h"
#include "compiler/loop/kernel.h"
#include "compiler/loop/memory_cost.h"
#include "compiler/loop/profile.h"
#include "compiler/target/target.h"

namespace hone::loop {

struct PhaseCost {
  std::unique_ptr<const Profile> profile;  // The statements' loops point into it.
  double cycles = 0;
  double tasks = 0;
  double share = 1;  // Of the work, for the busiest thread.
  InstructionCost instructions;
  MemoryCost memory;
};

PhaseCost EstimatePhase(const Kernel& kernel, const Phase& phase, const Target& target);

}  // namespace hone::loop
