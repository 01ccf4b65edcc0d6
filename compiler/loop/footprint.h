// The bytes of its arguments that each task of a phase may touch.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/loop/kernel.h"

namespace hone::loop {

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  bool empty() const { return begin >= end; }
};

// One range covers all of a task's accesses, so it may be far too large, but is never too small.
struct Footprint {
  int argument = 0;
  bool writes = false;
  std::vector<ByteRange> tasks;
};

// For each argument that the phase reads, and each that it writes. No size may depend on a symbol.
std::vector<Footprint> FindFootprints(const Kernel& kernel, const Phase& phase);

}  // namespace hone::loop
