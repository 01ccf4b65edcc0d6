// Kernels to machine code, through LLVM.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone::codegen {

// Changes whenever a trace gives other code, which //tests/schedules:codegen_version_test notices.
// The schedules of other versions still apply, but the tuner no longer trusts their timings.
inline constexpr int kCodegenVersion = 4;

enum class CodeForm : uint8_t { kObject, kAssembly, kLlvm };

// Emits one position-independent function for each phase, named PhaseSymbol(name, phase):
//
//   void f(void* const* arguments, const int64_t* symbols, void* scratch, int64_t task);
//
// Arguments need only the alignment of their elements, and no written one may overlap another.
// The code calls nothing but memset, memcpy and compiler-rt's builtins. The same arguments give the
// same bytes. Thread-safe.
absl::StatusOr<std::string> EmitKernel(const loop::Kernel& kernel, const Target& target,
                                       std::string_view name, CodeForm form = CodeForm::kObject);

std::string PhaseSymbol(std::string_view name, int phase);

}  // namespace hone::codegen
