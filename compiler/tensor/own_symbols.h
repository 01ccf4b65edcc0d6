// Frees a workload from the symbols of the graph that it came from.
#pragma once

#include "compiler/tensor/size.h"
#include "compiler/tensor/workload.h"

namespace hone {

// Gives the workload a symbol of its own for each of the sizes in it, numbered by first use, so
// that its key does not depend on where the sizes come from. Returns their values, which are never
// negative if its extents and strides are not.
Sizes GiveOwnSymbols(Workload& workload);

}  // namespace hone
