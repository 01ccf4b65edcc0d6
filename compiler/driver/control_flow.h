#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/kernel_graph.h"

namespace hone {

// The VM's code for a module, and all its kernels in one graph, so that they are tuned like any.
// `build` optimises and fuses a dataflow function.
absl::StatusOr<KernelGraph> BuildWithControlFlow(
    const Module& module, absl::FunctionRef<absl::StatusOr<KernelGraph>(Function)> build);

}  // namespace hone
