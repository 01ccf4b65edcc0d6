// Sanitizers do not see generated code, so here one end of each buffer touches a page that faults.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/frontend/arrays/npz.h"

namespace hone {

enum class GuardedEnd : uint8_t { kFirst, kLast };

// Runs the library at `path`, and replaces the elements of `outputs`.
absl::Status RunGuardedModel(const std::string& path, std::span<const frontend::NamedArray> inputs,
                             std::span<frontend::NamedArray> outputs, GuardedEnd end);

// Runs a kernel on zeros, once for each end. This reaches what a model keeps side by side:
// intermediate results, packed weights and scratch.
absl::Status RunGuardedKernel(const driver::CompiledKernel& kernel);

}  // namespace hone
