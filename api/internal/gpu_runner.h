// Runs single kernels on a GPU of this machine.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/driver/host_executor.h"

namespace hone::api {

bool HasGpuHere(const Gpu& gpu);

// As HostExecutor::Run. `host` prepares the weights.
absl::StatusOr<std::vector<Array>> RunOnGpu(const Workload& workload, const schedule::Trace& trace,
                                            std::span<const Array> inputs, Target target,
                                            driver::HostExecutor& host);

}  // namespace hone::api
