// A module as code for the runtime's VM, and the dataflow functions that the code calls.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "runtime/vm_code.h"

namespace hone::language {

struct Bytecode {
  std::vector<int32_t> code;
  std::vector<runtime::VmFunction> functions;  // The first reads the inputs and writes the outputs.
  std::vector<Function> segments;              // Each is a run of operators, to be fused and tuned.
  std::vector<Array> constants;                // Those that the code itself handles.
};

// @main must take and give tensors.
absl::StatusOr<Bytecode> CompileToBytecode(const Module& module);

}  // namespace hone::language
