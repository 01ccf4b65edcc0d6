// Prints a CPU's kernels as C99, for one thread.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/loop/kernel.h"

namespace hone::codegen {

// Of a function that takes the scratch memory, and then the kernel's arguments.
std::string PortableSignature(const loop::Kernel& kernel, std::string_view name);
absl::StatusOr<std::string> PrintPortableKernel(const loop::Kernel& kernel, std::string_view name);

// These kernels, after all that they need.
std::string WithPrelude(std::string_view kernels);

}  // namespace hone::codegen
