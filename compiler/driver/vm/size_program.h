// What the VM works out before each segment: tasks, symbols, offsets and the outputs' shapes.
#pragma once

#include <span>

#include "compiler/driver/compile_kernel.h"
#include "compiler/driver/steps.h"
#include "compiler/driver/weights.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/tensor/control_flow.h"

namespace hone::driver {

// `plan` has a step for each of the graph's calls. Adds the VM's own constants to `weights`.
SizeProgram PlanSizes(const ControlFlow& control, const passes::KernelGraph& graph,
                      std::span<const CompiledKernel> kernels, const StepPlan& plan,
                      Weights& weights);

}  // namespace hone::driver
