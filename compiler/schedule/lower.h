#pragma once

#include "absl/status/statusor.h"
#include "compiler/loop/kernel.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

struct LoweredWorkload {
  loop::Kernel kernel;
  // Runs once, when compiling. Its inputs are the workload's constants, all of them and in order.
  // Its outputs are the kernel's kPrepared buffers, and it may have none. It has no constants of
  // its own, so it lowers with nothing to prepare.
  Workload prepare;
};

// Replays `trace` on `workload` and builds the loops. A trace that does not apply is an error.
absl::StatusOr<LoweredWorkload> Lower(const Workload& workload, const Trace& trace);
// The same, but a trace for another kind of processor, or beyond a GPU's limits, is an error too.
absl::StatusOr<LoweredWorkload> Lower(const Workload& workload, const Trace& trace,
                                      const Target& target);

}  // namespace hone::schedule
