// Where the compiler gets its schedules. The autotuner implements this from its records.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::driver {

enum class ScheduleOrigin : uint8_t { kRecord, kEstimate };

struct ChosenSchedule {
  schedule::Trace trace;
  ScheduleOrigin origin = ScheduleOrigin::kEstimate;
};

class ScheduleSource {
 public:
  virtual ~ScheduleSource() = default;

  // Asked once for each distinct workload, from several threads at once. The answer must not
  // depend on the order of the calls.
  virtual absl::StatusOr<ChosenSchedule> Choose(const Workload& workload,
                                                const Target& target) const = 0;
};

// Answers with GuessSchedule.
class EstimatedSchedules final : public ScheduleSource {
 public:
  absl::StatusOr<ChosenSchedule> Choose(const Workload& workload,
                                        const Target& target) const override;
};

}  // namespace hone::driver
