// The reference that compiled code is judged against. It follows the definitions literally.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"

namespace hone::interpreter {

// Runs @main on one array for each parameter, and returns the tensors of its result in order.
absl::StatusOr<std::vector<Array>> Interpret(const Module& module, std::span<const Array> inputs);

// The same, with `run` in the place of InterpretWorkload for each call.
using WorkloadRunner =
    absl::FunctionRef<absl::StatusOr<std::vector<Array>>(const Workload&, std::span<const Array>)>;
absl::StatusOr<std::vector<Array>> Interpret(const Module& module, std::span<const Array> inputs,
                                             WorkloadRunner run);

// The result of one call, or the fields of its tuple.
absl::StatusOr<std::vector<Array>> InterpretCall(const CallNode& call,
                                                 std::span<const Array> operands);
absl::StatusOr<std::vector<Array>> InterpretCall(const CallNode& call,
                                                 std::span<const Array> operands,
                                                 WorkloadRunner run);

}  // namespace hone::interpreter
