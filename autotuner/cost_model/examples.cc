#include "autotuner/cost_model/examples.h"

#include <cmath>
#include <cstddef>

#include "compiler/driver/parallel.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/trace.h"
#include "support/status.h"

namespace hone::autotuner {

absl::StatusOr<std::vector<ExampleGroup>> MakeExamples(std::span<const TimedWorkload> workloads) {
  std::vector<ExampleGroup> groups(workloads.size());
  HONE_RETURN_IF_ERROR(driver::ParallelFor(workloads.size(), [&](size_t i) {
    const auto& [workload, target, traces] = workloads[i];
    for (const auto& [text, time] : traces) {
      const absl::StatusOr<schedule::Trace> trace = schedule::ParseTrace(text);
      if (!trace.ok() || !std::isnormal(time) || time < 0) continue;
      if (const absl::StatusOr<schedule::LoweredWorkload> lowered =
              schedule::Lower(workload, *trace, target);
          lowered.ok()) {
        groups[i].push_back({loop::EstimateCost(lowered->kernel, target), time});
      }
    }
    return absl::OkStatus();
  }));
  return groups;
}

}  // namespace hone::autotuner
