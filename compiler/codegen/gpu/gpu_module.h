// A kernel in the form that a GPU's driver loads.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/target/target.h"

namespace hone::codegen {

struct GpuModule {
  std::string text;  // PTX, or OpenCL C.
  // For CUDA alone.
  std::string cubin;
  int toolkit_version = 0;  // As the driver counts its own: 12040 for 12.4.
  std::string log;          // Each function's registers and spills.
};

// CUDA goes through NVRTC, which is loaded on first use. OpenCL waits for the driver. Thread-safe.
absl::StatusOr<GpuModule> BuildGpuModule(std::string source, const Gpu& gpu);

}  // namespace hone::codegen
