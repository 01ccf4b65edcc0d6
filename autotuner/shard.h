// Divides a network's workloads between tuners that do not talk to one another.
#pragma once

#include <vector>

#include "autotuner/tuning.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::autotuner {

// For each workload, whether it is the shard's. The shares are about equal in work, and depend on
// the workloads and their calls alone: not on the weights, the machine or the records.
std::vector<bool> WorkloadsOf(const Shard& shard, const passes::KernelGraph& network);

}  // namespace hone::autotuner
