#include "compiler/driver/schedule_source.h"

#include <utility>

#include "compiler/schedule/first_guess.h"
#include "support/status.h"

namespace hone::driver {

absl::StatusOr<ChosenSchedule> EstimatedSchedules::Choose(const Workload& workload,
                                                          const Target& target) const {
  HONE_ASSIGN_OR_RETURN(schedule::Trace trace, schedule::GuessSchedule(workload, target));
  return ChosenSchedule{.trace = std::move(trace), .origin = ScheduleOrigin::kEstimate};
}

}  // namespace hone::driver
