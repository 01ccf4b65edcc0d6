// The arrays that a compiled kernel takes, for tests that run it by their own means.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/driver/compile_kernel.h"
#include "tests/schedules/random_workload.h"

namespace hone {

// Gives the outputs that `run` has written. The interpreter prepares the weights.
absl::StatusOr<std::vector<Array>> CallWithArguments(
    const WorkloadExample& example, const driver::CompiledKernel& kernel,
    absl::FunctionRef<absl::Status(std::span<Array> arguments)> run);

}  // namespace hone
