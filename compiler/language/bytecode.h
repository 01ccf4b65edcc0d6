// A module as code for the runtime's VM, and the dataflow functions that the code calls.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/control_flow.h"
#include "runtime/vm_code.h"

namespace hone::language {

// A run of operators, to be fused and tuned.
struct Segment {
  Function function;
  // For each output, the name of the parameter that it becomes in other segments, or "".
  std::vector<std::string> output_names;
  bool may_repeat = false;  // It is in a loop, or in another function than @main.
};

struct Bytecode {
  std::vector<int32_t> code;
  std::vector<runtime::VmFunction> functions;  // The first reads the inputs and writes the outputs.
  std::vector<Segment> segments;
  std::vector<Array> constants;                // Those that the code itself handles.
  std::vector<OptionalInput> optional_inputs;  // Sorted by name.
};

// @main must take and give tensors. The last `states` of both are kept by the context.
absl::StatusOr<Bytecode> CompileToBytecode(const Module& module, int states = 0);

}  // namespace hone::language
