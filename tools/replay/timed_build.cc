#include "tools/replay/timed_build.h"

#include <map>
#include <numeric>
#include <span>
#include <string>
#include <utility>

#include "autotuner/measure/measurer.h"
#include "autotuner/search/prediction.h"
#include "autotuner/search/rule_space.h"
#include "compiler/driver/parallel.h"
#include "compiler/loop/phase_cost.h"
#include "compiler/schedule/lower.h"
#include "models/ranker/pretrained.h"
#include "runtime/processor.h"
#include "runtime/system.h"
#include "runtime/topology.h"
#include "support/descriptor.h"
#include "support/status.h"

namespace hone::replay {
namespace {

struct GivenSchedules final : driver::ScheduleSource {
  std::map<std::string, schedule::Trace> traces;  // By workload key.

  absl::StatusOr<driver::ChosenSchedule> Choose(const Workload& workload,
                                                const Target& /*target*/) const override {
    return driver::ChosenSchedule{traces.at(WorkloadKey(workload))};
  }
};

}  // namespace

TimedBuild::Stopwatch::Stopwatch()
    : HonePool{
          runtime::kPoolVersion, 1,
          [](HonePool* pool, const runtime::Job& job) { static_cast<Stopwatch*>(pool)->Run(job); },
          [](HonePool* /*pool*/) {}} {}

void TimedBuild::Stopwatch::Run(const runtime::Job& job) {
  const runtime::KernelFloatMode mode;
  seconds.resize(job.phase_count);
  for (size_t index = 0; index < job.phase_count; ++index) {
    const runtime::Phase& phase = job.phases[index];
    seconds[index].resize(phase.tasks);
    for (int64_t task = 0; task < phase.tasks; ++task) {
      const int64_t start = runtime::Nanoseconds();
      phase.function(phase.arguments, phase.symbols, job.scratch, task);
      seconds[index][task].push_back(1e-9 * static_cast<double>(runtime::Nanoseconds() - start));
    }
  }
}

absl::StatusOr<TimedBuild> TimedBuild::Create(const driver::Network& network,
                                              const Target& target) {
  if (network.graph.control) return UnsupportedError("only a static graph can be replayed");
  TimedBuild build;
  build.target_ = target;
  build.kernels_.resize(network.graph.workloads.size());
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker ranker, models::PretrainedRanker());
  const std::vector<Workload>& workloads = network.graph.workloads;
  GivenSchedules schedules;
  for (const Workload& workload : workloads) schedules.traces[WorkloadKey(workload)];
  HONE_RETURN_IF_ERROR(driver::ParallelFor(workloads.size(), [&](size_t i) -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const std::vector<schedule::Trace> picks,
                          PredictSchedules(autotuner::RuleSpace(workloads[i], target), ranker));
    HONE_ASSIGN_OR_RETURN(schedule::LoweredWorkload lowered,
                          schedule::Lower(workloads[i], picks[0], target));
    schedules.traces.at(WorkloadKey(workloads[i])) = picks[0];
    build.kernels_[i] = std::move(lowered.kernel);
    return absl::OkStatus();
  }));

  HONE_ASSIGN_OR_RETURN(const Descriptor memory, Descriptor::InMemory(""));
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(memory.Path()));
  HONE_ASSIGN_OR_RETURN(const codegen::ModelImage image,
                        driver::CompileImage(network.graph, network.names, target, schedules));
  build.steps_ = image.steps;
  HONE_RETURN_IF_ERROR(codegen::WriteModel(image, file));
  HONE_RETURN_IF_ERROR(file.Commit());
  HONE_ASSIGN_OR_RETURN(host::LoadedModel timed,
                        host::LoadedModel::Load(memory.Path(), 1, build.stopwatch_));
  build.models_.push_back(std::move(timed));
  if (target.threads <= runtime::AllowedCpus().topology().cores) {
    HONE_ASSIGN_OR_RETURN(host::LoadedModel real,
                          host::LoadedModel::Load(memory.Path(), target.threads));
    build.models_.push_back(std::move(real));
  }
  // No kernel's time depends on its values, so zeros will do.
  for (const host::TensorDescription& input : build.models_[0].description().inputs) {
    HONE_ASSIGN_OR_RETURN(build.inputs_.emplace_back(), host::AllocatePages(host::BytesOf(input)));
    for (host::LoadedModel& model : build.models_)
      HONE_RETURN_IF_ERROR(model.SetInput(input, build.inputs_.back().get()));
  }
  return build;
}

absl::Status TimedBuild::TimeOnce() {
  HONE_RETURN_IF_ERROR(models_[0].Run());
  if (models_.size() == 1) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(const std::vector<double> seconds, models_[1].Time(1));
  measured_.push_back(seconds[0]);
  return absl::OkStatus();
}

std::vector<loop::ReplayedPhase> TimedBuild::Phases(bool with_barriers) const {
  std::vector<loop::ReplayedPhase> phases;
  for (const codegen::ModelStep& step : steps_) {
    const loop::Kernel& kernel = kernels_[step.module];
    for (size_t i = 0; i < kernel.phases.size(); ++i) {
      std::vector<double> tasks;
      for (const std::vector<double>& runs : stopwatch_->seconds.at(phases.size()))
        tasks.push_back(autotuner::Quantile(runs));
      phases.push_back(loop::PrepareReplay(kernel, kernel.phases[i], std::move(tasks), target_));
      if (with_barriers || step.waits.empty()) continue;
      for (const auto [begin, end] : step.waits[i]) phases.back().waits.emplace_back(begin, end);
    }
  }
  return phases;
}

double TimedBuild::ReplayedSeconds(bool with_barriers) const {
  return loop::Makespan(Phases(with_barriers), target_.threads);
}

double TimedBuild::BusyShare() const {
  double seconds = 0;
  for (const loop::ReplayedPhase& phase : Phases(/*with_barriers=*/true))
    seconds += std::reduce(phase.tasks.begin(), phase.tasks.end());
  return seconds / target_.threads / ReplayedSeconds();
}

std::optional<double> TimedBuild::MeasuredSeconds() const {
  if (measured_.empty()) return std::nullopt;
  return autotuner::Quantile(measured_);
}

}  // namespace hone::replay
