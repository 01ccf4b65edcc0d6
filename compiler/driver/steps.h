// Turns a kernel graph's calls into a model's steps, with an address for every argument.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/link/model.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/driver/weights.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::driver {

struct StepPlan {
  // A step's description is its call's, followed by the model's nodes, one on each line.
  std::vector<codegen::ModelStep> steps;
  int64_t arena_bytes = 0;
};

// `kernels` has one for each of the graph's workloads. Adds the weights that they read to
// `weights`. With `saves_memory`, each step has its scratch in the arena, as a last argument.
absl::StatusOr<StepPlan> PlanSteps(const passes::KernelGraph& graph,
                                   std::span<const CompiledKernel> kernels, Weights& weights,
                                   bool saves_memory = false);

}  // namespace hone::driver
