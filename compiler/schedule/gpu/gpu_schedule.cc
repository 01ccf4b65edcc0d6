#include "compiler/schedule/gpu/gpu_schedule.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/schedule/gpu/split_reduction.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/dot.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/tensor/edit.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

constexpr int64_t kLargestArgument = int64_t{1} << 30;

bool Is(const Step& step, std::string_view primitive, size_t arity) {
  return step.primitive == primitive && step.arguments.size() == arity;
}

}  // namespace

Step MappingStep(int stage, const Mapping& mapping) {
  if (const auto* spread = std::get_if<Spread>(&mapping)) {
    return {"spread", {stage, spread->vector, spread->rows, spread->unroll}};
  }
  if (const auto* team = std::get_if<Team>(&mapping)) {
    return {"team", {stage, team->size, team->vector, team->interleaved ? 1 : 0}};
  }
  const auto& tile = std::get<BlockTile>(mapping);
  return {"tile",
          {stage, tile.across, tile.rows, tile.columns, tile.depth, tile.buffers, tile.padding,
           static_cast<int64_t>(tile.precision)}};
}

absl::Status GpuSchedule::Apply(const Step& step) {
  steps_.push_back(step);
  const absl::Status status = Dispatch(step);
  if (status.ok()) return absl::OkStatus();
  return InvalidError("the step \"", step.primitive, " ", absl::StrJoin(step.arguments, " "),
                      "\" does not apply: ", status.message());
}

absl::Status GpuSchedule::Dispatch(const Step& step) {
  const std::vector<int64_t>& a = step.arguments;
  if (workload_.symbol_count != 0) return InvalidError("a GPU needs fixed shapes");
  if (a.empty() || std::ranges::min(a) < 0 || std::ranges::max(a) > kLargestArgument) {
    return InvalidError("an argument is out of range");
  }
  if (Is(step, "launch", 2) && a[0] > 0 && a[1] > 0) {
    if (launches_.empty()) unmapped_ = Jobs();
    launches_.push_back({.threads = a[0], .rows = a[1]});
    return absl::OkStatus();
  }
  if (Is(step, "spread", 4)) return Map(a[0], Spread{a[1], a[2], a[3]});
  if (Is(step, "team", 4)) return Map(a[0], Team{a[1], a[2], a[3] != 0});
  if (Is(step, "tile", 8) && a[7] <= static_cast<int64_t>(Precision::kFloat16)) {
    return Map(a[0], BlockTile{a[1], a[2], a[3], a[4], a[5], a[6], static_cast<Precision>(a[7])});
  }
  const int index = workload_.Producer(static_cast<int>(a[0]));
  if (index < 0) return InvalidError("there is no such stage");
  if (!launches_.empty()) return InvalidError("it follows a launch");
  if (!Is(step, "fuse", 1)) return Rewrite(step, index);
  if (!CanFuse(static_cast<int>(a[0]))) return InvalidError("the stage has no epilogue");
  Job job = *FusedJob(workload_, index);
  const int written = job.writes[0].tensor;
  fused_.emplace(written, std::move(job));
  return absl::OkStatus();
}

absl::Status GpuSchedule::Rewrite(const Step& step, int index) {
  if (!fused_.empty()) return InvalidError("it follows a fusion");
  const std::vector<int64_t>& a = step.arguments;
  const Stage& stage = workload_.stages[index];
  if (Is(step, "inline", 1) && !stage.IsReduction() &&
      workload_.tensors[a[0]].role == TensorRole::kTemporary) {
    InlineStage(workload_, index);
    workload_.stages.erase(workload_.stages.begin() + index);
  } else if (Is(step, "dot", 2) && CanUseDot(stage, DotFormNumbered(a[1])) &&
             Target{.features = {"gpu"}}.HasAny(RowOf(DotFormNumbered(a[1])).providers)) {
    ApplyDot(workload_, index, DotFormNumbered(a[1]));
  } else if (Is(step, "split_reduction", 2) && CanSplitReduction(stage, a[1])) {
    SplitReduction(workload_, index, a[1]);
  } else if (Is(step, "pack", 4) && a[1] < std::ssize(Factors(stage)) && a[2] < stage.rank &&
             a[3] > 0) {
    PackFactor(workload_, index, static_cast<int>(a[1]), static_cast<int>(a[2]), a[3]);
  } else {
    return InvalidError("no primitive takes this stage and these arguments");
  }
  return absl::OkStatus();
}

absl::Status GpuSchedule::Map(int64_t stage, const Mapping& mapping) {
  if (unmapped_.empty() || unmapped_[0].name() != stage) {
    return InvalidError("the stage is not the next to be launched");
  }
  launches_.back().jobs.push_back(std::move(unmapped_[0]));
  launches_.back().mappings.push_back(mapping);
  unmapped_.erase(unmapped_.begin());
  return absl::OkStatus();
}

bool GpuSchedule::CanFuse(int stage) const {
  const std::optional<Job> job = FusedJob(workload_, workload_.Producer(stage));
  return job && !fused_.contains(job->writes[0].tensor) && !ConstantTensors(workload_)[stage];
}

std::vector<Job> GpuSchedule::Jobs() const {
  std::vector<bool> skipped = ConstantTensors(workload_);
  for (const auto& [written, job] : fused_) skipped[job.name()] = true;
  std::vector<Job> jobs;
  for (const Stage& stage : workload_.stages) {
    if (const auto fused = fused_.find(stage.results[0]); fused != fused_.end()) {
      jobs.push_back(fused->second);
    } else if (!skipped[stage.results[0]]) {
      jobs.push_back(PlainJob(stage));
    }
  }
  return jobs;
}

absl::Status GpuSchedule::Validate() const {
  if (!unmapped_.empty()) return InvalidError("no launch computes t", unmapped_[0].name());
  return absl::OkStatus();
}

}  // namespace hone::schedule
