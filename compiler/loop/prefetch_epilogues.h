#pragma once

#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone::loop {

// A register tile may end by reading a residual, a few lines from each of several rows. The core
// cannot foresee those, and would wait for them all. So where the tensor is too large to have
// stayed in L2, this asks for the lines before the tile starts to sum. The kernel must have been
// expanded.
Kernel PrefetchEpilogues(Kernel kernel, const Target& target);

}  // namespace hone::loop
