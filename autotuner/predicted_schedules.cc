#include "autotuner/predicted_schedules.h"

#include <cstddef>
#include <optional>
#include <set>
#include <utility>

#include "autotuner/cost_model/examples.h"
#include "autotuner/neighbours.h"
#include "autotuner/search/prediction.h"
#include "autotuner/search/rule_space.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// These keep a compile's time from growing with the database.
constexpr int64_t kMostWorkloadsSearched = 4096;
constexpr size_t kNeighbours = 4;
constexpr size_t kMostTeachers = 24;
constexpr size_t kRecordsOfATeacher = 48;
// Fewer would teach little but their noise.
constexpr size_t kFewestExamples = 24;

}  // namespace

absl::StatusOr<PredictedSchedules> PredictedSchedules::Create(
    const Ranker& pretrained, Database& database, std::span<const Workload* const> workloads,
    const Target& target) {
  PredictedSchedules schedules;
  HONE_ASSIGN_OR_RETURN(schedules.model_, LoadUserRanker(database, target, pretrained));
  if (!workloads.empty()) {
    HONE_RETURN_IF_ERROR(schedules.LearnFromNeighbours(database, workloads, target));
  }
  return schedules;
}

absl::Status PredictedSchedules::LearnFromNeighbours(Database& database,
                                                     std::span<const Workload* const> workloads,
                                                     const Target& target) {
  HONE_ASSIGN_OR_RETURN(const std::vector<TunedWorkload> tuned,
                        database.LatestWorkloads(target, kMostWorkloadsSearched));
  const NeighbourIndex index(tuned);
  std::set<std::pair<size_t, const TunedWorkload*>> by_nearness;
  for (const Workload* workload : workloads) {
    std::vector<schedule::Choices>& seeds = seeds_[WorkloadKey(*workload)];
    for (size_t place = 0;
         const TunedWorkload* neighbour : index.Nearest(*workload, target.threads, kNeighbours)) {
      by_nearness.emplace(place++, neighbour);
      const absl::StatusOr<schedule::Trace> best = schedule::ParseTrace(neighbour->best_trace);
      if (best.ok()) seeds.push_back(schedule::ChoicesOf(*best));
    }
  }

  std::set<const TunedWorkload*> taken;
  std::vector<TimedWorkload> teachers;
  for (const auto& [place, neighbour] : by_nearness) {
    if (teachers.size() == kMostTeachers || !taken.insert(neighbour).second) continue;
    HONE_ASSIGN_OR_RETURN(std::optional<TimedWorkload> timed,
                          ReadTimedWorkload(database, *neighbour, target, kRecordsOfATeacher));
    if (timed && timed->traces.size() > 1) teachers.push_back(*std::move(timed));
  }
  HONE_ASSIGN_OR_RETURN(std::vector<ExampleGroup> examples, MakeExamples(teachers));
  std::erase_if(examples, [](const ExampleGroup& group) { return group.size() < 2; });
  if (CountExamples(examples) < kFewestExamples) return absl::OkStatus();
  nearby_records_ = static_cast<int64_t>(CountExamples(examples));
  HONE_ASSIGN_OR_RETURN(model_.ranker, model_.ranker.Refined(examples));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<schedule::Trace>> PredictedSchedules::Contenders(
    const Workload& workload, const Target& target) const {
  const auto seeds = seeds_.find(WorkloadKey(workload));
  return PredictSchedules(
      RuleSpace(workload, target), model_.ranker,
      seeds != seeds_.end() ? seeds->second : std::span<const schedule::Choices>());
}

absl::StatusOr<driver::ChosenSchedule> PredictedSchedules::Choose(const Workload& workload,
                                                                  const Target& target) const {
  HONE_ASSIGN_OR_RETURN(std::vector<schedule::Trace> traces, Contenders(workload, target));
  return driver::ChosenSchedule{.trace = std::move(traces[0]),
                                .origin = driver::ScheduleOrigin::kEstimate};
}

}  // namespace hone::autotuner
