// The numbers by which a learned model knows a kernel. A change needs a new kCostFeatureVersion.
#pragma once

#include <span>
#include <vector>

#include "compiler/loop/kernel.h"
#include "compiler/loop/phase_cost.h"
#include "compiler/target/target.h"

namespace hone::loop {

// Amounts are divided by the estimated `cycles`, and sizes by the target's caches and registers, so
// that they compare between workloads and machines. What does not apply is NaN.
std::vector<float> ExtractFeatures(const Kernel& kernel, std::span<const PhaseCost> phases,
                                   double cycles, const Target& target);

}  // namespace hone::loop
