// The rules that span a GPU's schedules.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/schedule/decider.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

absl::StatusOr<Trace> DeriveGpuSchedule(const Workload& workload, const Gpu& gpu, Decider& decider);

// A launch for each stage, and a thread for each element.
Trace TrivialGpuSchedule(const Workload& workload);

}  // namespace hone::schedule
