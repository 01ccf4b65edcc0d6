#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// The schedule for a workload that nobody has measured: the best by the analytic estimate, after a
// search that is bounded by count. The same arguments always give the same trace.
absl::StatusOr<Trace> GuessSchedule(const Workload& workload, const Target& target);

// The best that the same search finds for each algorithm that the workload allows, best first.
absl::StatusOr<std::vector<Trace>> GuessSchedules(const Workload& workload, const Target& target);

// A schedule that was tuned for other threads, with its tasks fitted to `target`'s by the estimate.
absl::StatusOr<Trace> RegroupTasks(const Workload& workload, const Target& target,
                                   const Trace& tuned);

// The rules' own guesses with no search, for a workload that runs only once.
Trace QuickSchedule(const Workload& workload, const Target& target);

// The same inner loops, in tasks that keep each thread to its own contiguous share of the inputs
// and outputs as far as that can pay. It pays most when the kernels before and after do the same.
absl::StatusOr<Trace> KeepRowsOnCores(const Workload& workload, const Target& target,
                                      const Trace& tuned);

}  // namespace hone::schedule
