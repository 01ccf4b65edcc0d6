// One workload and its schedule to machine code.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/gpu/gpu_module.h"
#include "compiler/loop/kernel.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"
#include "host/kernel_call.h"

namespace hone::driver {

struct KernelArgument {
  loop::BufferScope scope = loop::BufferScope::kInput;
  int64_t source = 0;  // As in Buffer.
  DType type = DType::kFloat32;
  int64_t bytes = 0;
  bool is_open = false;  // Whether they depend on symbols.
};

// The inputs and outputs, by scope and source, that some call does not align for a GPU's vectors.
using Misalignments = std::set<std::pair<loop::BufferScope, int64_t>>;

struct CompiledKernel {
  std::string name;
  loop::Kernel kernel;
  Workload prepare;  // As in LoweredWorkload.
  std::string object;
  std::optional<codegen::GpuModule> module;  // In its place, on a GPU.

  std::vector<int64_t> typical_symbols = {};

  // How to call it, and what to pass, when the symbols have these values, or else their typical
  // ones.
  host::KernelCall Call(std::span<const int64_t> symbols = {}) const;
  std::vector<KernelArgument> Arguments(std::span<const int64_t> symbols = {}) const;

  // Makes its `object`, or its `module`.
  absl::Status Emit(const Target& target, const Misalignments& misaligned = {});

  // The bytes of a library with this kernel alone, for KernelLibrary::Load. Thread-safe.
  absl::StatusOr<std::string> Link() const;
};

absl::StatusOr<std::string> PrintGpuSource(const loop::Kernel& kernel, const Gpu& gpu,
                                           std::string_view name, const Misalignments& misaligned);

// All but the code.
absl::StatusOr<CompiledKernel> LowerKernel(const Workload& workload, const schedule::Trace& trace,
                                           const Target& target, std::string_view name);

// Lowers and emits. Kernels that are linked together need different names. Thread-safe.
absl::StatusOr<CompiledKernel> CompileKernel(const Workload& workload, const schedule::Trace& trace,
                                             const Target& target, std::string_view name = "kernel",
                                             const Misalignments& misaligned = {});

}  // namespace hone::driver
