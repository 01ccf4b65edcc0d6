// A GPU's kernel as CUDA or OpenCL C. Both get the very same function bodies.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone::codegen {

inline constexpr int kGpuArgumentAlignment = 16;

// One function for each phase, named PhaseSymbol(name, phase), which takes all arguments: in CUDA
// as pointers, and in OpenCL each as a buffer and an offset in bytes. They must be aligned to
// kGpuArgumentAlignment, except for the buffers in `misaligned`.
absl::StatusOr<std::string> PrintGpuKernel(const loop::Kernel& kernel, GpuApi api,
                                           std::string_view name,
                                           const std::set<int>& misaligned = {});

}  // namespace hone::codegen
