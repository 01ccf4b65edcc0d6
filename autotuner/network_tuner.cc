#include "autotuner/network_tuner.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "autotuner/allocation.h"
#include "autotuner/playoff.h"
#include "compiler/driver/parallel.h"
#include "compiler/schedule/space.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

constexpr double kFinishingShare = 0.8;
constexpr int kMostPlayoffNetworks = 4;
constexpr double kMostPlayoffShare = 0.25;  // Of the time.

// In three runs of four. Anything less may be noise, and each kernel has won its own races.
bool IsSlower(const NetworkComparison& comparison) {
  return comparison.times.RatioQuantile(0.25) > 1;
}

class NetworkTuner {
 public:
  NetworkTuner(TuningJob job, const TuningContext& context, NetworkJudge& judge,
               const TuneOptions& options)
      : job_(std::move(job)),
        context_(context),
        budget_(context.budget),
        judge_(judge),
        options_(options),
        lanes_(job_.remote_machines),
        in_round_(job_.tasks.size()) {
    for (TuningTask& task : job_.tasks) {
      workloads_.emplace_back(static_cast<int>(workloads_.size()), std::move(task), context,
                              summary_);
    }
  }

  absl::StatusOr<TuneSummary> Run() {
    HONE_RETURN_IF_ERROR(UnlessInterrupted(StartAndSearch()));
    summary_.end = budget_.End().value_or(converged_ ? TuneEnd::kConverged : TuneEnd::kExhausted);
    budget_.EndSearch();
    if (!budget_.Stopped() && !options_.shard) {
      HONE_RETURN_IF_ERROR(UnlessInterrupted(PlayOff()));
      if (!budget_.Stopped()) HONE_RETURN_IF_ERROR(UnlessInterrupted(Judge()));
      if (!summary_.verdict) summary_.end = TuneEnd::kStopped;
    }
    summary_.elapsed_seconds = budget_.Elapsed();
    summary_.trials = budget_.trials();
    for (const WorkloadTuner& workload : workloads_) {
      summary_.workloads.push_back(workload.summary());
    }
    return summary_;
  }

 private:
  static absl::Status UnlessInterrupted(const absl::Status& status) {
    return absl::IsCancelled(status) ? absl::OkStatus() : status;
  }

  absl::Status StartAndSearch() {
    HONE_RETURN_IF_ERROR(SelectSchedules());
    HONE_RETURN_IF_ERROR(options_.shard ? TimeIncumbents() : TimeIncumbentsAndReserve());
    phase_ = TunePhase::kSearching;
    return lanes_.Run([this] { return SearchRounds(); });
  }

  // Keeps time for the playoff and the verdict.
  absl::Status TimeIncumbentsAndReserve() {
    HONE_ASSIGN_OR_RETURN(const double judging_seconds, judge_.Prepare());
    const Effort effort = FinalEffort();
    budget_.Reserve(judging_seconds + effort.seconds);
    HONE_RETURN_IF_ERROR(TimeIncumbents());
    // A pair is up to four runs, and loading takes one more of each side.
    const auto seconds_for = [&](const Effort& some) {
      return judging_seconds +
             std::max(some.seconds, 4 * (some.pairs + 1) * Progress().untuned_estimate_seconds);
    };
    const double verdict_seconds = seconds_for(effort);
    const double seconds = options_.seconds.value_or(HUGE_VAL);
    playoff_ = {.effort = {.pairs = 9, .seconds = effort.seconds / 2},
                .deadline = seconds - verdict_seconds};
    const double each = seconds_for(playoff_.effort);
    // A limit on trials would leave it none to record.
    if (!options_.trials)
      playoff_.networks = static_cast<int>(
          std::min<double>(kMostPlayoffShare * seconds / each, kMostPlayoffNetworks));
    budget_.Reserve(verdict_seconds + playoff_.networks * each);
    return absl::OkStatus();
  }

  // However short the time, every workload gets a record.
  absl::Status SelectSchedules() {
    Report();
    for (WorkloadTuner& workload : workloads_) HONE_RETURN_IF_ERROR(workload.ReadRecords());
    HONE_RETURN_IF_ERROR(driver::ParallelFor(workloads_.size(), [&](size_t i) {
      return budget_.Stopped() ? absl::CancelledError() : workloads_[i].Replay();
    }));
    for (WorkloadTuner& workload : workloads_) HONE_RETURN_IF_ERROR(workload.Resume());
    Report();
    return budget_.Stopped() ? absl::CancelledError() : absl::OkStatus();
  }

  absl::Status TimeIncumbents() {
    Report();
    HONE_RETURN_IF_ERROR(driver::ParallelFor(workloads_.size(), [&](size_t i) {
      if (budget_.End()) return absl::CancelledError();
      workloads_[i].BuildIncumbent();
      return absl::OkStatus();
    }));
    for (WorkloadTuner& workload : workloads_) {
      if (budget_.End()) return absl::CancelledError();
      HONE_RETURN_IF_ERROR(workload.TimeIncumbent());
      Report();
    }
    return absl::OkStatus();
  }

  absl::Status SearchRounds() {
    while (!budget_.End() && !lanes_.failed()) {
      Report();
      std::vector<Prospect> prospects;
      std::vector<schedule::Choices> hints;
      for (const WorkloadTuner& workload : workloads_) {
        prospects.push_back(workload.prospect());
        prospects.back().in_round = in_round_[prospects.size() - 1];
        if (options_.only_missing && workload.was_recorded()) prospects.back().open = false;
        if (const schedule::Trace* trace = workload.improvement())
          hints.push_back(schedule::ChoicesOf(*trace));
      }
      converged_ = options_.stop_early && CloseConverged(prospects);
      const auto rounds = std::ranges::count(in_round_, true);
      const std::optional<size_t> next = ChooseWorkload(prospects, rounds >= job_.remote_machines);
      if (!next) {
        if (rounds == 0) break;
        lanes_.Sleep();
        continue;
      }
      const ProposalRequest request = {
          .count = static_cast<int>(std::min<int64_t>(job_.round_size, budget_.TrialsLeft())),
          .finishing = budget_.ShareSpent() >= kFinishingShare,
          .hints = hints};
      in_round_[*next] = true;
      const absl::Status status = workloads_[*next].RunRound(request, lanes_, [this] { Report(); });
      in_round_[*next] = false;
      lanes_.Wake();
      HONE_RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  Effort FinalEffort() const {
    return {.pairs = 7, .seconds = std::clamp(options_.seconds.value_or(50) / 50, 0.1, 3.0)};
  }

  absl::Status PlayOff() {
    phase_ = TunePhase::kComparing;
    Report();
    return RunPlayoff(workloads_, judge_, budget_, playoff_);
  }

  // A spell of the machine, or where one side's pages happen to lie, can bias every pair of a
  // comparison. So it takes two of three to overturn what the kernels have gained.
  absl::StatusOr<NetworkComparison> CompareNetworks() {
    HONE_ASSIGN_OR_RETURN(NetworkComparison comparison, judge_.Compare(FinalEffort()));
    if (!HasImproved() || !comparison.mismatch.empty() || !IsSlower(comparison)) return comparison;
    HONE_ASSIGN_OR_RETURN(comparison, judge_.Compare(FinalEffort()));
    if (!comparison.mismatch.empty() || IsSlower(comparison)) return comparison;
    return judge_.Compare(FinalEffort());
  }

  bool HasImproved() const { return std::ranges::any_of(workloads_, &WorkloadTuner::improvement); }

  absl::Status Judge() {
    phase_ = TunePhase::kComparing;
    Report();
    const absl::StatusOr<NetworkComparison> comparison = CompareNetworks();
    Verdict verdict = {.use_tuned = false};
    if (!comparison.ok()) {
      const absl::Status& status = comparison.status();
      // `compile` must not build a network that may be the one that crashed or hung.
      if (absl::IsAborted(status) || absl::IsDeadlineExceeded(status)) {
        HONE_RETURN_IF_ERROR(Store(verdict));
      }
      return At("running the whole network", status);
    }
    // With no improvement the sides are the same, so any other ratio is noise.
    const double ratio = HasImproved() ? comparison->times.RatioQuantile() : 1;
    verdict.untuned_seconds = Quantile(comparison->times.incumbent);
    verdict.tuned_seconds = verdict.untuned_seconds * ratio;
    if (std::ranges::any_of(workloads_, &WorkloadTuner::corrected)) {
      verdict.use_tuned = true;
    } else if (!comparison->mismatch.empty()) {
      summary_.warnings.push_back(absl::StrCat(
          "keeping the untuned network, since the tuned one's results differ from it on random "
          "inputs: ",
          comparison->mismatch));
    } else {
      verdict.use_tuned = !HasImproved() || !IsSlower(*comparison);
    }
    summary_.verdict = verdict;
    return Store(verdict);
  }

  absl::Status Store(const Verdict& verdict) {
    return context_.database.SetVerdict(job_.network_key, context_.target, verdict);
  }

  TuneProgress Progress() const {
    TuneProgress progress = {
        .phase = phase_, .elapsed_seconds = budget_.Elapsed(), .trials = budget_.trials()};
    for (const auto& [cause, count] : summary_.failures) progress.failed_trials += count;
    for (const WorkloadTuner& workload : workloads_) {
      const WorkloadSummary summary = workload.summary();
      const auto calls = static_cast<double>(summary.calls);
      progress.untuned_estimate_seconds += calls * summary.untuned_seconds;
      progress.tuned_estimate_seconds += calls * summary.tuned_seconds;
    }
    return progress;
  }

  void Report() const {
    if (!options_.on_progress) return;
    TuneProgress progress = Progress();
    if (phase_ == TunePhase::kStarting) {
      progress.untuned_estimate_seconds = progress.tuned_estimate_seconds = 0;
    }
    options_.on_progress(progress);
  }

  TuningJob job_;
  TuningContext context_;
  Budget& budget_;
  NetworkJudge& judge_;
  const TuneOptions& options_;
  Lanes lanes_;
  std::vector<bool> in_round_;  // By workload.
  TuneSummary summary_;
  std::vector<WorkloadTuner> workloads_;
  TunePhase phase_ = TunePhase::kStarting;
  bool converged_ = false;  // Whether a workload was closed with schedules left to try.
  PlayoffPlan playoff_;
};

}  // namespace

absl::StatusOr<TuneSummary> TuneNetwork(TuningJob job, const TuningContext& context,
                                        NetworkJudge& judge, const TuneOptions& options) {
  return NetworkTuner(std::move(job), context, judge, options).Run();
}

}  // namespace hone::autotuner
