// The analytic estimate of one phase, with the terms behind it.
#pragma once

#include <memory>
#include <vector>

#include "compiler/loop/instruction_cost.h"
#include "compiler/loop/kernel.h"
#include "compiler/loop/many_cores.h"
#include "compiler/loop/memory_cost.h"
#include "compiler/loop/profile.h"
#include "compiler/target/target.h"

namespace hone::loop {

struct PhaseCost {
  std::unique_ptr<const Profile> profile;  // The statements' loops point into it.
  double cycles = 0;
  double tasks = 0;
  double share = 1;          // Of the work, for the busiest thread.
  double foreign_bytes = 0;  // Of one thread, that another core is likely to hold.
  InstructionCost instructions;
  MemoryCost memory;
};

PhaseCost EstimatePhase(const Kernel& kernel, const Phase& phase, const Target& target);

// The phase on the target's threads, from the seconds that each task took on a single one.
ReplayedPhase PrepareReplay(const Kernel& kernel, const Phase& phase, std::vector<double> tasks,
                            const Target& target);

}  // namespace hone::loop
