// How much there is to a workload whose extents are all known.
#pragma once

#include "compiler/tensor/workload.h"

namespace hone::driver {

// The elements that its stages compute, each counted once for every step of its reduction.
double CountPoints(const Workload& workload);

// The least that any schedule must move: each element of each argument once. An input counts no
// more elements than there are reads of it, since a gather may touch little of its table.
double CountBytes(const Workload& workload);

}  // namespace hone::driver
