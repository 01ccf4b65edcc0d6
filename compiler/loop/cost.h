// An analytic estimate of a kernel's time, from its loop nest and the target's description.
#pragma once

#include <vector>

#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone::loop {

// Changes whenever the estimate does, or the meaning or order of Cost::features. Trees that were
// trained with another version are refused, so run models/ranker/regenerate after changing it.
inline constexpr int kCostFeatureVersion = 3;

struct Cost {
  double seconds = 0;
  // The terms behind the estimate, for a learned model to weigh. All CPUs have one list, and all
  // GPUs another.
  std::vector<float> features;
  // What it would take in addition on a CPU whose cores share no cache.
  double distant_seconds = 0;
};

Cost EstimateCost(const Kernel& kernel, const Target& target);
// The same without the features, which take longer.
double EstimateSeconds(const Kernel& kernel, const Target& target);

// The same for a CPU whose cores share no cache, so that a line is slow to pass between them.
double EstimateSecondsOnDistantCores(const Kernel& kernel, const Target& target);

}  // namespace hone::loop
