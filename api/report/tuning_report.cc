#include "api/report/tuning_report.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <utility>

#include "absl/time/time.h"
#include "autotuner/database/recorded_schedules.h"
#include "autotuner/measure/measurer.h"
#include "autotuner/user_ranker.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/workload_size.h"
#include "models/ranker/pretrained.h"
#include "support/status.h"

namespace hone::api {
namespace {

constexpr size_t kMostPredictions = 40;  // Each has to be lowered again.
// A longer pause between records is taken to lie between two runs.
constexpr double kLongestPauseSeconds = 10;

struct WorkloadHistory {
  std::optional<autotuner::Selection> selection;
  std::vector<autotuner::Record> records;
};

bool IsTimed(const autotuner::Record& record) {
  return !record.seconds.empty() && record.relative_time > 0;
}

void Summarize(const WorkloadHistory& history, ReportedKernel& kernel) {
  std::vector<double> untuned;
  for (const autotuner::Record& record : history.records) {
    kernel.trials += record.outcome == autotuner::Outcome::kGuessed ? 0 : 1;
    if (IsTimed(record))
      untuned.push_back(autotuner::Quantile(record.seconds) / record.relative_time);
  }
  if (!history.selection || untuned.empty()) return;
  kernel.untuned_seconds = autotuner::Quantile(untuned);
  kernel.tuned_seconds = kernel.untuned_seconds * history.selection->best.relative_time;
}

absl::Status AddPredictions(const passes::KernelGraph& network,
                            const std::vector<WorkloadHistory>& histories, TuningReport& report) {
  std::vector<autotuner::TimedWorkload> samples;
  for (size_t k = 0; k < histories.size(); ++k) {
    samples.push_back({network.workloads[k], report.target,
                       autotuner::SampleTimes(histories[k].records, kMostPredictions)});
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::ExampleGroup> groups,
                        autotuner::MakeExamples(samples));
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker pretrained,
                        models::PretrainedRanker(report.target));
  for (size_t k = 0; k < groups.size(); ++k) {
    const autotuner::ExampleGroup& group = groups[k];
    HONE_ASSIGN_OR_RETURN(const std::vector<double> scores, pretrained.Score(group));
    // The first is the first guess.
    for (size_t i = 1; i < group.size(); ++i) {
      report.kernels[k].predictions.push_back(
          {std::exp(scores[i] - scores[0]), group[i].time / group[0].time});
    }
  }
  return absl::OkStatus();
}

std::vector<LatencyStep> Replay(const std::vector<WorkloadHistory>& histories,
                                const std::vector<ReportedKernel>& kernels) {
  struct Event {
    absl::Time date;
    size_t kernel;
    std::optional<double> new_best;  // As a relative time.
  };
  std::vector<Event> events;
  for (size_t k = 0; k < histories.size(); ++k) {
    if (!histories[k].selection) continue;
    std::set<int64_t> winners = {histories[k].selection->best.id};
    for (const autotuner::Record& record : histories[k].records)
      winners.insert(record.incumbent.value_or(0));
    for (const autotuner::Record& record : histories[k].records) {
      absl::Time date;
      if (!absl::ParseTime(absl::RFC3339_full, record.date, &date, nullptr)) continue;
      const bool won = winners.contains(record.id) && IsTimed(record);
      events.push_back({date, k, won ? std::optional(record.relative_time) : std::nullopt});
    }
  }
  std::ranges::stable_sort(events, {}, &Event::date);

  const auto share = [&](size_t k) { return kernels[k].calls * kernels[k].untuned_seconds; };
  LatencyStep now;
  for (size_t k = 0; k < kernels.size(); ++k) now.latency_seconds += share(k);
  if (now.latency_seconds <= 0) return {};
  std::vector<LatencyStep> steps = {now};
  std::vector<double> best(kernels.size(), 1);
  for (size_t i = 1; i < events.size(); ++i) {
    const auto& [date, k, new_best] = events[i];
    now.tuning_seconds +=
        std::min(absl::ToDoubleSeconds(date - events[i - 1].date), kLongestPauseSeconds);
    if (!new_best || *new_best >= best[k]) continue;
    now.latency_seconds -= share(k) * (std::exchange(best[k], *new_best) - *new_best);
    steps.push_back(now);
  }
  steps.push_back(now);
  return steps;
}

}  // namespace

absl::StatusOr<TuningReport> ReadTuningReport(autotuner::Database& database,
                                              const passes::KernelGraph& network,
                                              const Target& target) {
  TuningReport report;
  report.target = target;
  HONE_ASSIGN_OR_RETURN(report.verdict, database.FindVerdict(autotuner::NetworkKey(network), target,
                                                             autotuner::Vintage::kLatest));
  std::vector<WorkloadHistory> histories;
  for (const Workload& workload : network.workloads) {
    ReportedKernel& kernel = report.kernels.emplace_back();
    kernel.name = driver::KernelName(histories.size());
    kernel.workload = WorkloadKey(workload);
    kernel.flops = CountFlops(workload);
    kernel.bytes = driver::CountBytes(workload);
    WorkloadHistory& history = histories.emplace_back();
    HONE_ASSIGN_OR_RETURN(history.selection, database.FindSelection(kernel.workload, target,
                                                                    autotuner::Vintage::kLatest));
    HONE_ASSIGN_OR_RETURN(history.records, database.Records(kernel.workload, target, {},
                                                            autotuner::Vintage::kLatest));
    if (history.selection)
      autotuner::KeepComparable(history.selection->first_guess, history.records);
    for (const autotuner::Record& record : history.records) {
      if (!autotuner::IsFailure(record.outcome)) continue;
      FailureGroup& group = report.failures[record.outcome];
      if (group.count++ == 0) group.example = absl::StrCat(kernel.name, ": ", record.detail);
    }
  }
  for (const passes::WorkloadCall& call : network.calls) {
    ReportedKernel& kernel = report.kernels[call.workload];
    if (kernel.calls++ == 0) kernel.description = call.description;
  }
  for (size_t k = 0; k < histories.size(); ++k) Summarize(histories[k], report.kernels[k]);
  HONE_RETURN_IF_ERROR(AddPredictions(network, histories, report));
  report.progress = Replay(histories, report.kernels);
  return report;
}

}  // namespace hone::api
