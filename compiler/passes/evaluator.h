#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"

namespace hone::passes {

// Computes a workload's outputs from its inputs, while compiling. The workload has no symbols, all
// its arguments are dense and have the shapes of their arrays, and it is not canonical.
using Evaluator = absl::FunctionRef<absl::StatusOr<std::vector<Array>>(
    const Workload& workload, std::span<const Array> inputs)>;

}  // namespace hone::passes
