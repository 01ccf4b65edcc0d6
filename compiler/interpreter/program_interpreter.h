#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/interpreter/interpreter.h"

namespace hone::interpreter {

// Interpret, for a @main that is not dataflow. It keeps its own stack, and has tail calls.
absl::StatusOr<std::vector<Array>> InterpretProgram(const Module& module,
                                                    std::span<const Array> inputs,
                                                    WorkloadRunner run);

}  // namespace hone::interpreter
