// The only text in which CUDA and OpenCL differ, apart from a kernel's signature.
#pragma once

#include <string>

#include "compiler/target/target.h"

namespace hone::codegen {

// Defines the types, macros and functions that kernels use. Repeating it is harmless.
std::string Prelude(GpuApi api);

}  // namespace hone::codegen
