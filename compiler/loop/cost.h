// An analytic estimate of a kernel's time, from its loop nest and the target's description.
#pragma once

#include <vector>

#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone {

// Changes whenever the meaning or order of Cost::features does.
inline constexpr int kCostFeatureVersion = 1;

struct Cost {
  double seconds = 0;
  // The terms behind the estimate, for a learned model to weigh. Always the same count.
  std::vector<float> features;
};

Cost EstimateCost(const Kernel& kernel, const Target& target);

}  // namespace hone
