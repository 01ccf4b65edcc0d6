// How to call a compiled kernel, as plain data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone::host {

struct PhaseCall {
  std::string function;  // Its name in the object file.
  int64_t tasks = 0;
  int64_t threads = 0;  // In a GPU's block.
  int64_t shared_bytes = 0;
};

struct KernelCall {
  std::vector<PhaseCall> phases;
  int64_t scratch_bytes = 0;     // For each thread.
  std::vector<int64_t> symbols;  // The values of the symbolic extents.
};

}  // namespace hone::host
