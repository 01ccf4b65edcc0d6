// Finds the weights whose zeros a kernel must not mix with other values.
#pragma once

#include "compiler/passes/kernel_graph.h"

namespace hone::driver {

// Sets Tensor::is_sparse, where that narrows the choice of schedules. A bank of filters or a
// triangle of ones gives each result from a few values, however small those are beside the others.
// Strassen's algorithm and paired sums would bury them in the others' rounding, which a logarithm
// then shows.
void MarkSparseWeights(passes::KernelGraph& graph);

}  // namespace hone::driver
