#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/trace.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// A launch passes results between its jobs in shared memory up to this size, then in global memory.
inline constexpr int64_t kMostKeptBytes = 24 << 10;

bool IsGpuTrace(const Trace& trace);

absl::StatusOr<LoweredWorkload> LowerForGpu(const Workload& workload, const Trace& trace);

}  // namespace hone::schedule
