#include "autotuner/tune.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "autotuner/budget.h"
#include "autotuner/cost_model/cost_model.h"
#include "autotuner/database/recorded_schedules.h"
#include "autotuner/device_judge.h"
#include "autotuner/measure/kernel_measurer.h"
#include "autotuner/network_tuner.h"
#include "autotuner/predicted_schedules.h"
#include "autotuner/search/rule_space.h"
#include "autotuner/search/search.h"
#include "autotuner/search/search_space.h"
#include "autotuner/shard.h"
#include "compiler/codegen/resolve_target.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// Tuning must not lose to what `compile` would have used without it, so that is the first guess.
class StartingSpace final : public RuleSpace {
 public:
  StartingSpace(const Workload& workload, const Target& target, const PredictedSchedules& predicted,
                const schedule::Trace* recorded)
      : RuleSpace(workload, target), predicted_(predicted), recorded_(recorded) {}

  absl::StatusOr<std::vector<schedule::Trace>> Guesses() const override {
    HONE_ASSIGN_OR_RETURN(std::vector<schedule::Trace> guesses,
                          predicted_.Contenders(workload(), target()));
    if (recorded_ != nullptr) guesses.insert(guesses.begin(), *recorded_);
    return guesses;
  }

 private:
  const PredictedSchedules& predicted_;
  const schedule::Trace* recorded_;
};

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::vector<TuningTask> MakeTasks(const passes::KernelGraph& network, const Target& target,
                                  const RecordedSchedules& recorded,
                                  const PredictedSchedules& predicted, CostModel& model,
                                  OptionLedger& ledger, rpc::Device& device, uint64_t seed) {
  const MeasureOptions measuring = {.weights_in_l3 = WeightsStayInL3(network.constants, target)};
  Random seeds(seed);
  std::vector<TuningTask> tasks(network.workloads.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    const Workload& workload = network.workloads[i];
    TuningTask& task = tasks[i];
    task.key = WorkloadKey(workload);
    task.definition = ToString(workload);
    task.flops = CountFlops(workload);
    task.space =
        std::make_unique<StartingSpace>(workload, target, predicted, recorded.Find(task.key));
    task.is_served = !recorded.misses()[i];
    task.search = MakeGuidedSearch(*task.space, model, seeds.Next(), &ledger);
    task.measurer = MakeKernelMeasurer(workload, target, device, measuring);
  }
  for (const passes::WorkloadCall& call : network.calls) {
    if (call.is_fallback && tasks[call.workload].calls > 0) continue;
    if (tasks[call.workload].calls++ == 0) tasks[call.workload].name = call.description;
  }
  return tasks;
}

}  // namespace

absl::StatusOr<TuneSummary> Tune(const passes::KernelGraph& network, const Target& target,
                                 const Ranker& pretrained, Database& database, rpc::Device& device,
                                 const TuneOptions& options) {
  Budget budget(options, Now);
  device.CancelWhen([&] { return budget.Interrupted(); });
  const absl::Cleanup forget_budget = [&] { device.CancelWhen(nullptr); };
  HONE_ASSIGN_OR_RETURN(const Target host, codegen::ResolveTarget("host"));

  HONE_ASSIGN_OR_RETURN(const RecordedSchedules recorded,
                        RecordedSchedules::Load(database, network, target));
  HONE_ASSIGN_OR_RETURN(
      const PredictedSchedules predicted,
      PredictedSchedules::Create(pretrained, database, recorded.Unserved(network), target));
  const std::unique_ptr<CostModel> model = MakeBoostedCostModel(predicted.model().ranker);
  OptionLedger ledger;
  const std::unique_ptr<NetworkJudge> judge = MakeDeviceJudge(network, target, database, device);
  // A round must keep every core compiling, but the smaller it is, the sooner the search learns.
  TuningJob job = {.network_key = NetworkKey(network),
                   .tasks = MakeTasks(network, target, recorded, predicted, *model, ledger, device,
                                      options.seed),
                   .round_size = std::clamp(host.threads, 6, 24),
                   .remote_machines = device.remote_machines()};
  if (options.shard) {
    const std::vector<bool> own = WorkloadsOf(*options.shard, network);
    std::vector<TuningTask> all = std::exchange(job.tasks, {});
    for (size_t i = 0; i < all.size(); ++i) {
      if (own[i]) job.tasks.push_back(std::move(all[i]));
    }
  }
  HONE_ASSIGN_OR_RETURN(
      TuneSummary summary,
      TuneNetwork(std::move(job), {target, database, *model, budget}, *judge, options));
  if (predicted.model().is_unusable) summary.warnings.emplace_back(kUnusableRankerWarning);
  return summary;
}

}  // namespace hone::autotuner
