// Winograd's inner product: two steps of a sum for one multiplication and two more additions.
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms are summed once for each row and each column. Some cores have adders beside
// their multipliers, which a plain product leaves idle. Pairing two steps of three fills both.
#pragma once

#include <cstdint>

#include "compiler/schedule/rewrites/weighted_sum.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// Below these, the copy of the data and the corrections cost more than is saved.
inline constexpr int64_t kFewestPairedRows = 12;
inline constexpr int64_t kFewestPairedSteps = 48;
inline constexpr int64_t kFewestPairedColumns = 96;
inline constexpr int64_t kFewestPairedWeights = kFewestPairedSteps * kFewestPairedColumns;

// Whether the stage is a product of floats that is large enough to gain.
bool CanPair(const Workload& workload, int stage);

// The stage becomes the correction of a paired sum, and is no longer a reduction.
void ApplyPairs(Workload& workload, int stage);

// Adds the stages for a sum that is balanced, and whose data is stored. Returns its element.
Expr SumInPairs(WeightedSum sum, WorkloadBuilder& builder);

// Its last axis takes two turns, a pair and a single step, and must be unrolled.
bool IsPaired(const Stage& stage);

}  // namespace hone::schedule
