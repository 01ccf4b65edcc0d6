// Cutting a long reduction into parts that different threads can compute.
#pragma once

#include <cstdint>

#include "compiler/tensor/workload.h"

namespace hone::schedule {

// Whether the reduction's steps may run in any order, and its first reduced axis can be cut so. A
// product's parts must be equal, or it would no longer be one.
bool CanSplitSum(const Stage& stage, int64_t parts);

// Adds a stage that computes partial[part, ...], and leaves this one to combine them.
void ApplySplitSum(Workload& workload, int stage, int parts);

}  // namespace hone::schedule
