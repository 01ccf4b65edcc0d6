#pragma once

#include "absl/status/statusor.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/trace.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

bool IsGpuTrace(const Trace& trace);

absl::StatusOr<LoweredWorkload> LowerForGpu(const Workload& workload, const Trace& trace);

}  // namespace hone::schedule
