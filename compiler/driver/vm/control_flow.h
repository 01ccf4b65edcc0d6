#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::driver {

// The VM's code for a module, and all its kernels in one graph, so that they are tuned like any.
// `build` optimises and fuses a dataflow function. Each of `typical` has a shape for each input,
// and gets its own variant of the kernels that depend on it.
absl::StatusOr<passes::KernelGraph> BuildWithControlFlow(
    Module module, std::span<const std::vector<Shape>> typical,
    absl::FunctionRef<absl::StatusOr<passes::KernelGraph>(Function)> build);

}  // namespace hone::driver
