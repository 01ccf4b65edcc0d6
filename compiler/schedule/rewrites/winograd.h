// Winograd's minimal filtering: a convolution as one matrix product for each point of a transformed
// tile. With 3x3 windows and 4x4 tiles it needs a quarter of the multiplications.
#pragma once

#include <vector>

#include "compiler/tensor/workload.h"

namespace hone::schedule {

// The tile sizes that the stage allows: 12 is 1 high and 2 wide. There are none unless it sums,
// over square windows that overlap and over channels, data times constant weights. Both are
// float32, or both are bytes. Bytes are transformed in 16 bits, and have the sizes that keep all
// sums exact.
std::vector<int> WinogradSizes(const Workload& workload, int stage);

// Replaces the stage by the transforms and the product. The last of them defines the same tensor.
void ApplyWinograd(Workload& workload, int stage, int size);

}  // namespace hone::schedule
