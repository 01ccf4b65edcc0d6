// Runs a GPU's schedule on OpenCL, in this process.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"

namespace hone {

// The schedule is lowered for `target`, which may be CUDA's. Tensor cores are emulated. Outputs are
// flat, and zero in any gaps.
absl::StatusOr<std::vector<Array>> RunOnOpenCl(const Workload& workload,
                                               const schedule::Trace& trace, const Target& target,
                                               std::span<const Array> inputs);

}  // namespace hone
