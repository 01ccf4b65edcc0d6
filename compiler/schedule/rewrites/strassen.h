// Strassen's algorithm: a matrix product as 7 products of half the size, in place of 8.
//
// It adds rows to other rows, and likewise columns and steps, so floats are balanced first
// (weighted_sum.h). Bytes are added in 16 bits, and stay exact.
#pragma once

#include <vector>

#include "compiler/tensor/workload.h"

namespace hone::schedule {

// How often the product may be halved: once, or twice too. There are none unless it is a large one
// of data and dense weights, and only an output's formula follows it.
std::vector<int> StrassenLevels(const Workload& workload, int stage);

// Replaces the stage by the sums and the smaller products. The last sums join that output's stage.
// Smaller products of floats may be summed in pairs (pairs.h).
void ApplyStrassen(Workload& workload, int stage, int levels, bool in_pairs);

}  // namespace hone::schedule
