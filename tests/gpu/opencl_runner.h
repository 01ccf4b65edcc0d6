// Runs a GPU's schedule on OpenCL, in this process.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "tests/schedules/random_workload.h"

namespace hone {

// Some text, and what replaces it.
using SourceEdit = std::pair<std::string, std::string>;

// The schedule is lowered for `target`, which may be CUDA's. Tensor cores and asynchronous copies
// are emulated. Outputs are flat, and zero in any gaps.
absl::StatusOr<std::vector<Array>> RunOnOpenCl(const WorkloadExample& example,
                                               const schedule::Trace& trace, const Target& target,
                                               const SourceEdit& edit = {});

}  // namespace hone
