#include "autotuner/playoff.h"

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "compiler/driver/parallel.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// A finalist must gain this much in the median run, and something in three runs of four.
constexpr double kWinningRatio = 0.99;
// Rows that stay on their cores win a tie, since threads may lie further apart another time.
constexpr double kTyingRatio = 1.003;

class Playoff {
 public:
  Playoff(std::span<WorkloadTuner> workloads, NetworkJudge& judge, const Budget& budget,
          const PlayoffPlan& plan)
      : workloads_(workloads), judge_(judge), budget_(budget), plan_(plan) {}

  // In each heat every workload fields its next finalist, and one profile judges them all. A winner
  // may have gained at a neighbour's cost, so the whole network has the last word.
  absl::Status TryFinalists(int heats) {
    std::vector<std::vector<schedule::Trace>> finalists;
    for (const WorkloadTuner& workload : workloads_) finalists.push_back(workload.Rivals());
    Substitutes winners;
    std::vector<double> to_beat(workloads_.size(), kWinningRatio);
    for (int heat = 0; heat < heats && HasTimeFor(3); ++heat) {
      Substitutes field;
      for (size_t i = 0; i < workloads_.size(); ++i) {
        if (heat < std::ssize(finalists[i])) field[i] = finalists[i][heat];
      }
      HONE_ASSIGN_OR_RETURN(const NetworkComparison result, Try(field));
      for (const auto& [i, times] : result.workloads) {
        if (!field.contains(i) || times.RatioQuantile() >= to_beat[i] ||
            times.RatioQuantile(0.75) >= 1)
          continue;
        to_beat[i] = times.RatioQuantile();
        winners[i] = field[i];
      }
    }
    return AdoptIfBelow(1, winners);
  }

  // One kernel gains little from this unless its neighbours do the same, so all change at once.
  absl::Status TryKeepingRows() {
    if (!HasTimeFor(1)) return absl::OkStatus();
    std::vector<std::optional<schedule::Trace>> rivals(workloads_.size());
    HONE_RETURN_IF_ERROR(driver::ParallelFor(rivals.size(), [&](size_t i) {
      rivals[i] = workloads_[i].RivalThatKeepsRows();
      return budget_.Stopped() ? absl::CancelledError() : absl::OkStatus();
    }));
    Substitutes lineup;
    for (size_t i = 0; i < rivals.size(); ++i) {
      if (const std::optional<schedule::Trace>& rival = rivals[i]) lineup[i] = *rival;
    }
    return AdoptIfBelow(kTyingRatio, lineup);
  }

 private:
  bool HasTimeFor(int networks) const {
    return budget_.Elapsed() + networks * network_seconds_ < plan_.deadline;
  }

  // Gives no times for a network that crashes, hangs or answers otherwise. It has only lost.
  absl::StatusOr<NetworkComparison> Try(const Substitutes& substitutes) {
    if (substitutes.empty()) return NetworkComparison();
    const double start = budget_.Elapsed();
    absl::StatusOr<NetworkComparison> result = judge_.TrySubstitutes(substitutes, plan_.effort);
    network_seconds_ = budget_.Elapsed() - start;
    if (absl::IsCancelled(result.status())) return result;
    return result.ok() && result->mismatch.empty() ? result : NetworkComparison();
  }

  absl::Status AdoptIfBelow(double ratio, const Substitutes& lineup) {
    HONE_ASSIGN_OR_RETURN(const NetworkComparison result, Try(lineup));
    if (result.times.candidate.empty() || result.times.RatioQuantile() >= ratio)
      return absl::OkStatus();
    // A kernel in a branch that was not taken has no times, and stays as it was.
    Substitutes timed = lineup;
    std::erase_if(timed, [&](const auto& one) { return !result.workloads.contains(one.first); });
    for (const auto& [i, trace] : timed) {
      HONE_ASSIGN_OR_RETURN(const bool is_right, workloads_[i].CheckRival(trace));
      if (!is_right) return absl::OkStatus();
    }
    for (const auto& [i, trace] : timed)
      HONE_RETURN_IF_ERROR(workloads_[i].Promote(trace, result.workloads.at(i)));
    judge_.KeepSubstitutes();
    return absl::OkStatus();
  }

  std::span<WorkloadTuner> workloads_;
  NetworkJudge& judge_;
  const Budget& budget_;
  PlayoffPlan plan_;
  double network_seconds_ = 0;  // To build and time the last one.
};

}  // namespace

absl::Status RunPlayoff(std::span<WorkloadTuner> workloads, NetworkJudge& judge,
                        const Budget& budget, const PlayoffPlan& plan) {
  if (plan.networks == 0) return absl::OkStatus();
  Playoff playoff(workloads, judge, budget, plan);
  HONE_RETURN_IF_ERROR(playoff.TryFinalists(plan.networks - 2));
  return playoff.TryKeepingRows();
}

}  // namespace hone::autotuner
