// Cutting a long reduction into parts that different blocks can compute.
#pragma once

#include <cstdint>

#include "compiler/tensor/workload.h"

namespace hone::schedule {

// Whether the reduction is simple, and has a number of steps that `parts` divides.
bool CanSplitReduction(const Stage& stage, int64_t parts);

// Merges the reduced axes into one. With several parts it adds a stage before this one, which
// computes partial[part, ...] as the workload's last tensor, and leaves this one to combine them.
void SplitReduction(Workload& workload, int stage, int64_t parts);

}  // namespace hone::schedule
