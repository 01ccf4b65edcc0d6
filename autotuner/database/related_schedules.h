// Schedules that were tuned for a CPU with the same vectors, or for another number of threads.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::autotuner {

struct RelatedSchedule {
  std::string cpu;  // What it was tuned for.
  int threads = 0;
  schedule::Trace trace;  // Fitted to the target's threads.
};

// Prefers the same CPU, and then the nearest number of threads. Obeys the verdict on the network
// with the key `network` there.
absl::StatusOr<std::optional<RelatedSchedule>> FindRelatedSchedule(Database& database,
                                                                   const Workload& workload,
                                                                   std::string_view network,
                                                                   const Target& target);

}  // namespace hone::autotuner
