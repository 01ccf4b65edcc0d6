#include "compiler/schedule/gpu/gpu_schedule.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/gpu/split_reduction.h"
#include "compiler/schedule/gpu/sweep.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/dot.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/simplify.h"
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
           static_cast<int64_t>(tile.multiplier)}};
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
  if (Is(step, "tile", 8) && a[7] <= static_cast<int64_t>(loop::Multiplier::kBytes)) {
    return Map(a[0],
               BlockTile{a[1], a[2], a[3], a[4], a[5], a[6], static_cast<loop::Multiplier>(a[7])});
  }
  const int index = workload_.Producer(static_cast<int>(a[0]));
  if (index < 0) return InvalidError("there is no such stage");
  if (!launches_.empty()) return InvalidError("it follows a launch");
  if (Is(step, "sweep", 2)) {
    const std::optional<SoftmaxSums> softmax = MatchSoftmaxSums(workload_, static_cast<int>(a[0]));
    if (!softmax || a[1] == 0 || !fused_.empty())
      return InvalidError("the stage is no softmax that can be swept");
    for (Job& job : StartSweep(workload_, *softmax, a[1])) {
      const int written = job.writes.back().tensor;
      fused_.emplace(written, std::move(job));
    }
    return absl::OkStatus();
  }
  if (!Is(step, "fuse", 1)) return Rewrite(step, index);
  if (!CanFuse(static_cast<int>(a[0]))) return InvalidError("the stage has no epilogue");
  Job job = *FusedJob(workload_, index);
  const int written = job.writes[0].tensor;
  fused_.emplace(written, std::move(job));
  return absl::OkStatus();
}

absl::Status GpuSchedule::Rewrite(const Step& step, int index) {
  const std::vector<int64_t>& a = step.arguments;
  const Stage& stage = workload_.stages[index];
  const auto is_settled = [&](int s) { return nested_.contains(workload_.stages[s].results[0]); };
  if (is_settled(index) ||
      (Is(step, "inline", 1) && std::ranges::any_of(workload_.Consumers(index), is_settled)))
    return InvalidError("it follows a nest");
  const auto is_fused = [&](int s) {
    return JobOf(workload_.stages[s].results[0]).sweep.has_value();
  };
  if (!std::ranges::all_of(fused_, [](const auto& job) { return job.second.sweep.has_value(); }) ||
      is_fused(index) ||
      (Is(step, "inline", 1) && std::ranges::any_of(workload_.Consumers(index), is_fused)))
    return InvalidError("it follows a fusion");
  if (Is(step, "nest", 1) && CanNest(static_cast<int>(a[0]))) {
    Nest(index);
  } else if (Is(step, "inline", 1) && !stage.IsReduction() &&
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

bool GpuSchedule::CanNest(int stage) const {
  constexpr int64_t kMostWords = 8;
  const int index = workload_.Producer(stage);
  const Stage& inner = workload_.stages[index];
  const std::vector<int> consumers = workload_.Consumers(index);
  if (RowOfStep(inner.values[0]) == nullptr || inner.axis_count() != inner.rank + 1 ||
      inner.initial[0].AsInt() != 0 ||
      inner.extents.back().AsInt().value_or(kMostWords + 1) > kMostWords || consumers.size() != 1 ||
      workload_.tensors[stage].role != TensorRole::kTemporary)
    return false;
  const Stage& outer = workload_.stages[consumers[0]];
  return MatchSimpleReduction(outer) && outer.values[0].Is(ExprKind::kAdd) &&
         outer.axis_count() == outer.rank + 1 && outer.initial[0] == Constant(DType::kFloat32, 0) &&
         MatchOneToOne(outer, stage);
}

// Writes the sum out within its consumer's term.
void GpuSchedule::Nest(int index) {
  const Stage inner = workload_.stages[index];
  Stage& outer = workload_.stages[workload_.Consumers(index)[0]];
  const int64_t words = inner.extents.back().int_value();
  const Expr step = Axis(outer.rank);
  Job::InnerSum& nested = nested_[outer.results[0]] = {.words = words};
  Stage marked = outer;
  ReplaceReads(marked, inner.results[0],
               [](const Expr& read) { return Accumulator(1, read.type()); });
  nested.term = marked.values[0][1];
  ReplaceReads(outer, inner.results[0], [&](const Expr& read) {
    const auto dot_at = [&](const Expr& block, const Expr& word) {
      std::vector<Expr> axes;
      for (const Expr& i : read.operands()) axes.push_back(Substitute(i, step, block));
      axes.push_back(word);
      return Substitute(inner.values[0][1], ExprKind::kAxis, axes);
    };
    nested.dot = Simplifier().Simplify(dot_at(FloorDiv(step, words), FloorMod(step, words)));
    Expr sum = inner.initial[0];
    for (int64_t word = 0; word < words; ++word) sum = AddTerm(sum, dot_at(step, word));
    return sum;
  });
  SimplifyStage(outer);
  workload_.stages.erase(workload_.stages.begin() + index);
}

bool GpuSchedule::CanFuse(int stage) const {
  const std::optional<Job> job = FusedJob(workload_, workload_.Producer(stage));
  return job && !fused_.contains(job->writes[0].tensor) && !fused_.contains(stage) &&
         !ConstantTensors(workload_)[stage];
}

Job GpuSchedule::JobOf(int stage) const {
  const auto fused = std::ranges::find_if(fused_, [&](const auto& entry) {
    return entry.first == stage || entry.second.name() == stage;
  });
  Job job =
      fused != fused_.end() ? fused->second : PlainJob(workload_.stages[workload_.Producer(stage)]);
  if (const auto nested = nested_.find(job.name()); nested != nested_.end())
    job.inner = nested->second;
  return job;
}

std::vector<Job> GpuSchedule::Jobs() const {
  std::vector<bool> skipped = ConstantTensors(workload_);
  for (const auto& [written, job] : fused_) skipped[job.name()] = true;
  std::vector<Job> jobs;
  for (const Stage& stage : workload_.stages) {
    if (fused_.contains(stage.results[0]) || !skipped[stage.results[0]])
      jobs.push_back(JobOf(stage.results[0]));
  }
  return jobs;
}

absl::Status GpuSchedule::Validate() const {
  if (!unmapped_.empty()) return InvalidError("no launch computes t", unmapped_[0].name());
  for (const Launch& launch : launches_) {
    if (!launch.jobs.empty() && launch.jobs.back().sweep && launch.jobs.back().sweep->jobs_left > 1)
      return InvalidError("a sweep does not end within its launch");
  }

  return absl::OkStatus();
}

}  // namespace hone::schedule
