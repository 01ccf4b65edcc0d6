// Runs a kernel for instructions that this machine lacks: Arm's in QEMU, and AMX's in a model.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "tests/schedules/random_workload.h"

namespace hone {

// Sapphire Rapids' tiles and registers, with only those other instructions that this machine has.
Target AmxTarget();

absl::StatusOr<std::vector<Array>> RunEmulated(const WorkloadExample& example,
                                               const schedule::Trace& trace, const Target& target);

std::string AssemblyOf(const Workload& workload, const schedule::Trace& trace,
                       const Target& target);

}  // namespace hone
