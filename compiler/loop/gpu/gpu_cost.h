#pragma once

#include "compiler/loop/cost.h"
#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone::loop {

// EstimateCost on a GPU.
Cost EstimateGpuCost(const Kernel& kernel, const Gpu& gpu);

}  // namespace hone::loop
