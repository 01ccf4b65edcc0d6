#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/kernel_graph.h"

namespace hone {

// Groups the calls of a verified function into workloads. It takes any function, but makes good
// kernels only of what Optimize has returned.
absl::StatusOr<KernelGraph> Fuse(const Function& function);

}  // namespace hone
