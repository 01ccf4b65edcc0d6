// Which tasks of the phase before each task must wait for.
#pragma once

#include <span>

#include "compiler/codegen/link/model.h"
#include "compiler/driver/compile_kernel.h"

namespace hone::driver {

// Two threads gain nothing, and lose up to 3% by running further from their own shares.
inline constexpr int kFewestThreadsForWaits = 4;

// Sets the steps' `waits`, for a static graph whose memory has been planned. A task waits for those
// that write what it touches, or that read what it writes, as when the arena's memory is used
// again.
void PlanWaits(std::span<const CompiledKernel> kernels, std::span<codegen::ModelStep> steps);

}  // namespace hone::driver
