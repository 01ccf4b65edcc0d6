// Winograd's algorithm for a window along one axis, of any length. A long one is cut into chunks
// that are as long as a tile. A chunk then reads the transform of a later tile, so the data is
// transformed once, and each point's product is a convolution with a tap for each chunk.
#pragma once

#include <vector>

#include "compiler/tensor/workload.h"

namespace hone::schedule {

// The numbers of outputs in a tile that save enough, smallest first. There are none unless the
// stage sums float32 data times constant weights, over one window and over channels, and the data
// ends in a border. Without one the window may be causal, and a tile would spread later values to
// earlier outputs.
std::vector<int> LineTileSizes(const Workload& workload, int stage);

// Replaces the stage by the transforms and the product. The last of them defines the same tensor.
void ApplyWinogradToLine(Workload& workload, int stage, int size);

}  // namespace hone::schedule
