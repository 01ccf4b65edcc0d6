// Runs a model that is more than a list of kernels: one with branches, calls, data or references.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/hone.h"
#include "runtime/pool.h"

namespace hone::runtime {

// The parts of a context that the VM uses.
struct VmHost {
  HonePool* pool;
  Job job;  // With all of the program's phases.
  std::byte** regions;
  void** arguments;
  int64_t* nanoseconds;  // Unless null, receives each phase's total.
};

// Frees all that it allocates, even after a failure.
HoneStatus RunVm(const VmHost& host, HoneError* error);

}  // namespace hone::runtime
