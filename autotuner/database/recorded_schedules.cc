#include "autotuner/database/recorded_schedules.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "autotuner/database/record.h"
#include "compiler/driver/schedule_source.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// The key that the workload would have with any other weights.
std::string KeyWithDenseWeights(Workload workload) {
  for (Tensor& tensor : workload.tensors) tensor.is_sparse = false;
  return WorkloadKey(workload);
}

// Records outlive pruning, unless their algorithm needs dense weights.
absl::StatusOr<std::optional<schedule::Trace>> BorrowFromDenseWeights(Database& database,
                                                                      const Workload& workload,
                                                                      const Target& target,
                                                                      bool tuned) {
  if (std::ranges::none_of(workload.tensors, &Tensor::is_sparse)) return std::nullopt;
  const std::string key = KeyWithDenseWeights(workload);
  HONE_ASSIGN_OR_RETURN(const std::optional<Selection> selection,
                        database.FindSelection(key, target, Vintage::kLatest));
  if (!selection) return std::nullopt;
  HONE_ASSIGN_OR_RETURN(const std::set<std::string> failed, database.FailedTraces(key, target));
  const Record* record = selection->Choose(tuned, failed);
  if (record == nullptr) return std::nullopt;
  absl::StatusOr<schedule::Trace> trace = schedule::ParseTrace(record->trace);
  if (!trace.ok() || !schedule::Lower(workload, *trace, target).ok()) return std::nullopt;
  return *std::move(trace);
}

}  // namespace

std::string NetworkKey(const passes::KernelGraph& network) {
  std::vector<std::string> keys;
  keys.reserve(network.workloads.size());
  for (const Workload& workload : network.workloads) keys.push_back(KeyWithDenseWeights(workload));
  std::vector<std::string> call_keys;
  call_keys.reserve(network.calls.size());
  for (const passes::WorkloadCall& call : network.calls) {
    if (!call.IsCheck()) call_keys.push_back(keys[call.workload]);
  }
  return NetworkKey(call_keys);
}

absl::StatusOr<RecordedSchedules> RecordedSchedules::Load(Database& database,
                                                          const passes::KernelGraph& network,
                                                          const Target& target) {
  HONE_ASSIGN_OR_RETURN(const std::optional<Verdict> verdict,
                        database.FindVerdict(NetworkKey(network), target, Vintage::kLatest));
  HONE_ASSIGN_OR_RETURN(RecordedSchedules schedules,
                        LoadSide(database, network, target, !verdict || verdict->use_tuned));
  schedules.verdict_ = verdict;
  return schedules;
}

absl::StatusOr<RecordedSchedules> RecordedSchedules::LoadSide(Database& database,
                                                              const passes::KernelGraph& network,
                                                              const Target& target, bool tuned) {
  RecordedSchedules schedules;
  const std::string network_key = NetworkKey(network);
  for (const Workload& workload : network.workloads) {
    const std::string key = WorkloadKey(workload);
    std::optional<Miss>& miss = schedules.misses_.emplace_back();
    std::optional<RelatedSchedule>& related = schedules.related_.emplace_back();
    HONE_ASSIGN_OR_RETURN(const std::optional<Selection> selection,
                          database.FindSelection(key, target, Vintage::kLatest));
    std::set<std::string>& failed = schedules.failed_[key];
    HONE_ASSIGN_OR_RETURN(failed, database.FailedTraces(key, target));
    if (selection) {
      const Record* record = selection->Choose(tuned, failed);
      if (record == nullptr) {
        miss = Miss::kFailedCheck;
        schedules.unscheduled_.insert(key);
        continue;
      }
      absl::StatusOr<schedule::Trace> trace = schedule::ParseTrace(record->trace);
      if (trace.ok() && schedule::Lower(workload, *trace, target).ok()) {
        schedules.traces_[key] = *std::move(trace);
        continue;
      }
      miss = Miss::kStale;
    } else {
      HONE_ASSIGN_OR_RETURN(std::optional<schedule::Trace> borrowed,
                            BorrowFromDenseWeights(database, workload, target, tuned));
      if (borrowed && !failed.contains(ToString(*borrowed))) {
        schedules.traces_[key] = *std::move(borrowed);
        continue;
      }
      HONE_ASSIGN_OR_RETURN(miss, database.ExplainMiss(key, target, ToString(workload)));
    }
    HONE_ASSIGN_OR_RETURN(related, FindRelatedSchedule(database, workload, network_key, target));
    if (related && failed.contains(ToString(related->trace))) related.reset();
    if (related) schedules.traces_[key] = related->trace;
  }
  return schedules;
}

std::vector<const Workload*> RecordedSchedules::Unserved(const passes::KernelGraph& network) const {
  std::vector<const Workload*> workloads;
  for (size_t i = 0; i < misses_.size(); ++i) {
    if (misses_[i] && !related_[i]) workloads.push_back(&network.workloads[i]);
  }
  return workloads;
}

absl::StatusOr<driver::ChosenSchedule> RecordedSchedules::Choose(const Workload& workload,
                                                                 const Target& target) const {
  const std::string key = WorkloadKey(workload);
  if (const schedule::Trace* trace = Find(key))
    return driver::ChosenSchedule{.trace = *trace, .origin = driver::ScheduleOrigin::kRecord};
  if (!unscheduled_.contains(key)) {
    HONE_ASSIGN_OR_RETURN(driver::ChosenSchedule guess, fallback_->Choose(workload, target));
    const auto failed = failed_.find(key);
    if (failed == failed_.end() || !failed->second.contains(ToString(guess.trace))) return guess;
  }
  // Another guess might share the fault. The plain definition is what schedules are checked
  // against.
  if (!target.gpu) return driver::ChosenSchedule();
  return absl::FailedPreconditionError(
      "its schedule gave a wrong answer or crashed when it was checked; run 'hone tune --missing' "
      "to find another");
}

const schedule::Trace* RecordedSchedules::Find(std::string_view workload_key) const {
  const auto found = traces_.find(workload_key);
  return found == traces_.end() ? nullptr : &found->second;
}

}  // namespace hone::autotuner
