#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/language/state.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::driver {

// `shares_weights` is as in passes::ArrangeForKernels.
using SegmentCompiler =
    absl::FunctionRef<absl::StatusOr<passes::KernelGraph>(Function segment, bool shares_weights)>;

// The VM's code for a module, and all its kernels in one graph, so that they are tuned like any.
// `compile` optimises and fuses a dataflow function. Each of `typical` has a shape for each input,
// and gets its own variant of the kernels that depend on it.
absl::StatusOr<passes::KernelGraph> BuildWithControlFlow(
    language::StatefulModule program, std::span<const std::vector<Shape>> typical,
    SegmentCompiler compile);

}  // namespace hone::driver
