// The compiler's source of schedules for workloads that have no record.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "autotuner/database/database.h"
#include "autotuner/user_ranker.h"
#include "compiler/driver/schedule_source.h"
#include "compiler/schedule/space.h"

namespace hone::autotuner {

// The cost model's picks. The best schedules of the most alike workloads in the user's database
// seed the search, and the trials of those workloads refine the model.
class PredictedSchedules final : public driver::ScheduleSource {
 public:
  // For `workloads`, though it answers for any. `database` is not kept.
  static absl::StatusOr<PredictedSchedules> Create(const Ranker& pretrained, Database& database,
                                                   std::span<const Workload* const> workloads,
                                                   const Target& target);

  absl::StatusOr<driver::ChosenSchedule> Choose(const Workload& workload,
                                                const Target& target) const override;
  // As PredictSchedules. Choose gives the first.
  absl::StatusOr<std::vector<schedule::Trace>> Contenders(const Workload& workload,
                                                          const Target& target) const;

  const UserRanker& model() const { return model_; }
  int64_t nearby_records() const { return nearby_records_; }

 private:
  absl::Status LearnFromNeighbours(Database& database, std::span<const Workload* const> workloads,
                                   const Target& target);

  UserRanker model_;
  int64_t nearby_records_ = 0;
  std::map<std::string, std::vector<schedule::Choices>> seeds_;  // By workload key.
};

}  // namespace hone::autotuner
