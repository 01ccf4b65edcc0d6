#pragma once

#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/tensor/tolerance.h"

namespace hone::driver {

// For each tensor of @main's result.
std::vector<Lineage> TraceOutputs(const Module& module);

}  // namespace hone::driver
