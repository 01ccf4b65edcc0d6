// Finds the steps of a reduction that a causal mask makes pointless.
#pragma once

#include "compiler/tensor/workload.h"

namespace hone::schedule {

// A bound from which on the steps of a maximum or a sum change nothing, because their terms are
// minus infinity or are weighted by its exponential. It never falls as an axis rises, and holds no
// data. Undefined if there is none.
Expr FindStepLimit(const Workload& workload, const Stage& stage);

}  // namespace hone::schedule
