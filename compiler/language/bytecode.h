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

struct Bytecode {
  std::vector<int32_t> code;
  std::vector<runtime::VmFunction> functions;  // The first reads the inputs and writes the outputs.
  std::vector<Function> segments;              // Each is a run of operators, to be fused and tuned.
  // For each of their outputs, the name of the parameter that it becomes in others, or "".
  std::vector<std::vector<std::string>> output_names;
  std::vector<Array> constants;  // Those that the code itself handles.
  std::vector<OptionalInput> optional_inputs;
};

// Sorted by name.
std::vector<OptionalInput> OptionalInputsOf(const Module& module);

// @main must take and give tensors.
absl::StatusOr<Bytecode> CompileToBytecode(const Module& module);

}  // namespace hone::language
