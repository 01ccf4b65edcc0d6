#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::passes {

// Groups the calls of a function that Optimize has returned into workloads, and decides where each
// of their arguments lies.
absl::StatusOr<KernelGraph> Fuse(const Function& function, bool saves_memory = false);

}  // namespace hone::passes
