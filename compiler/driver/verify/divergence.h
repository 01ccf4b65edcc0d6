// Finds the kernel that is to blame for a network's wrong result.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/driver/schedule_source.h"
#include "compiler/driver/verify/reference.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/target/target.h"

namespace hone::driver {

struct Divergence {
  int call = 0;  // In the kernel graph.
  ChosenSchedule schedule;
  int output = 0;  // The first of the call's outputs that differs.
  std::string mismatch;
  // The call's tensors, dense and in their shapes.
  std::vector<Array> inputs;
  std::vector<Array> actual;
  std::vector<Array> expected;
};

// As HostExecutor::Run.
using ScheduledRunner = absl::FunctionRef<absl::StatusOr<std::vector<Array>>(
    const Workload&, const schedule::Trace&, std::span<const Array>)>;

// Runs the calls one at a time, each with its schedule and by the reference. Both get the same
// inputs, so a kernel is not blamed for the rounding of earlier ones. Empty if all of them agree.
absl::StatusOr<std::optional<Divergence>> FindDivergence(const passes::KernelGraph& graph,
                                                         std::span<const Array> inputs,
                                                         const Target& target,
                                                         const ScheduleSource& schedules,
                                                         ScheduledRunner run, Reference& reference);

}  // namespace hone::driver
