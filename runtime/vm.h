// Runs a model that is more than a list of kernels: one with branches, calls, data or references.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/hone.h"
#include "runtime/pool.h"
#include "runtime/stream.h"
#include "runtime/tensor_check.h"
#include "runtime/vm_heap.h"

namespace hone::runtime {

class GpuSegments;

// What the VM keeps in a context from one run to the next.
struct VmMemory {
  int64_t* sizes;
  std::byte* open_arena;
  size_t open_arena_bytes;
  // For each output that has no memory in `regions`: this run's result, and the last one's, which
  // may be among this run's inputs.
  VmValue** new_outputs;
  VmValue** outputs;
  SpareBlocks spares;
  std::byte** optional_inputs;  // Null where one is not set.
  uint64_t runs;
  Stream stream;
  GpuSegments* gpu = nullptr;  // Null on a CPU.

  void Release();
};

// The parts of a context that the VM uses.
struct VmHost {
  HonePool* pool;
  Job job;
  Phase* phases;  // All of the program's.
  std::byte** regions;
  const BoundTensor* tensors;
  void** arguments;
  VmMemory& memory;
  int64_t* nanoseconds;  // Unless null, receives each phase's total.
};

// Frees all that it allocates, even after a failure, but for what is in VmMemory.
HoneStatus RunVm(const VmHost& host, HoneError* error);

}  // namespace hone::runtime
