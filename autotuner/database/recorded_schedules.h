// The compiler's source of schedules, answered from the database.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "autotuner/database/record.h"
#include "autotuner/database/related_schedules.h"
#include "compiler/driver/schedule_source.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::autotuner {

std::string NetworkKey(const passes::KernelGraph& network);

// A snapshot of one network's schedules for one target. A workload that misses gets a related
// schedule, or else the fallback's. None gets a schedule that has failed a check.
class RecordedSchedules final : public driver::ScheduleSource {
 public:
  // Obeys the network's verdict: if that is against tuning, gives the recorded first guesses.
  static absl::StatusOr<RecordedSchedules> Load(Database& database,
                                                const passes::KernelGraph& network,
                                                const Target& target);
  // The best schedules or the first guesses, whatever the verdict.
  static absl::StatusOr<RecordedSchedules> LoadSide(Database& database,
                                                    const passes::KernelGraph& network,
                                                    const Target& target, bool tuned);

  // The workloads of `network` that the fallback answers for. At first that is GuessSchedule.
  std::vector<const Workload*> Unserved(const passes::KernelGraph& network) const;
  void FallBackOn(std::shared_ptr<const driver::ScheduleSource> fallback) {
    fallback_ = std::move(fallback);
  }
  void Substitute(const Workload& workload, schedule::Trace trace) {
    traces_[WorkloadKey(workload)] = std::move(trace);
  }

  absl::StatusOr<driver::ChosenSchedule> Choose(const Workload& workload,
                                                const Target& target) const override;

  // Null unless a record serves the workload, be it its own or a related one.
  const schedule::Trace* Find(std::string_view workload_key) const;

  // For each of the network's workloads: nothing if its own record serves it, else why none does.
  const std::vector<std::optional<Miss>>& misses() const { return misses_; }
  // For each of them: what stands in for a missing record, if anything.
  const std::vector<std::optional<RelatedSchedule>>& related() const { return related_; }
  const std::optional<Verdict>& verdict() const { return verdict_; }

 private:
  std::map<std::string, schedule::Trace, std::less<>> traces_;  // By workload key.
  std::map<std::string, std::set<std::string>> failed_;         // Likewise.
  std::set<std::string> unscheduled_;  // Those whose own records have all failed.
  std::vector<std::optional<Miss>> misses_;
  std::vector<std::optional<RelatedSchedule>> related_;
  std::optional<Verdict> verdict_;
  std::shared_ptr<const driver::ScheduleSource> fallback_ =
      std::make_shared<driver::EstimatedSchedules>();
};

}  // namespace hone::autotuner
