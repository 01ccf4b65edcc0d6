#pragma once

#include "compiler/tensor/workload.h"

namespace hone {

// The form that is keyed and scheduled. It inlines the stages that are never worth storing, drops
// dead stages and axes of extent 1, and merges axes that always travel together, so that a 1x1
// convolution and a matrix product become one workload. Inputs and outputs keep their order and
// their layout in memory, but not their rank.
Workload Canonicalize(Workload workload);

}  // namespace hone
