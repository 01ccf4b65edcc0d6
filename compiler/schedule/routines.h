// Schedules and lowers the workloads that have routines. A routine says itself what may run side by
// side, so all that is left to choose is the width of a vector or a block.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

Trace ScheduleRoutines(const Target& target);

absl::StatusOr<LoweredWorkload> LowerRoutines(Workload workload, const Trace& trace);

}  // namespace hone::schedule
