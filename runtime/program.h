// A model as data. The compiler writes these tables, and links them with this very runtime, so
// their layout is no part of any API.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/checks.h"
#include "runtime/gpu/driver.h"
#include "runtime/hone.h"
#include "runtime/phase.h"
#include "runtime/vm_code.h"

namespace hone::runtime {

// Regions are numbered: these three, then the inputs, then the outputs, then the VM's slots.
inline constexpr size_t kArenaRegion = 0;
inline constexpr size_t kWeightRegion = 1;
inline constexpr size_t kOpenArenaRegion = 2;  // For what has a size that only the VM knows.
inline constexpr size_t kFirstTensorRegion = 3;

struct ProgramArgument {
  size_t region;
  size_t offset;
};

struct ProgramPhase {
  PhaseFunction function;
  const int64_t* symbols;
  int64_t tasks;
  size_t first_argument;
  size_t kernel;
};

// Goes with the ProgramPhase of the same index.
struct GpuPhase {
  const char* function;
  size_t module;
  size_t argument_count;
  size_t symbol_count;
  int64_t threads;
  int64_t shared_bytes;
};

struct GpuProgram {
  const GpuDriver* driver;
  const char* device;  // The name to prefer.
  int64_t architecture;
  const GpuCode* modules;
  size_t module_count;
  const GpuPhase* phases;
};

struct Program {
  HoneModelInfo info;
  const HoneTensorInfo* tensors;          // The inputs, then the outputs.
  const HoneTensorInfo* optional_inputs;  // Only the VM reads them.
  size_t optional_count;
  const HoneKernelInfo* kernels;
  const ProgramPhase* phases;
  size_t phase_count;
  Waits waits;
  const ProgramArgument* arguments;
  size_t argument_count;
  size_t scratch_bytes;
  const ProgramCheck* checks;
  size_t check_count;
  const std::byte* weights;
  const GpuProgram* gpu;  // Null for a CPU.
  const VmProgram* vm;    // Null if the phases simply run in order.

  size_t tensor_count() const { return info.input_count + info.output_count; }
};

inline constexpr const char* kWeightsSymbol = "hone_weights";  // In weights.S.
inline constexpr const char* kProgramsSymbol = "hone_programs";

// One for each target, the best first.
struct Programs {
  const Program* const* each;
  size_t count;
};
extern const Programs kPrograms asm("hone_programs");

// The one that $HONE_TARGET names, or else the first that this CPU can run, or else the last.
const Program& ChooseProgram();

// A library chooses as it is loaded.
extern const Program* chosen_program;
inline const Program& ThisProgram() { return *chosen_program; }

}  // namespace hone::runtime
