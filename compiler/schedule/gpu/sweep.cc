#include "compiler/schedule/gpu/sweep.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>

#include "compiler/schedule/masked_steps.h"
#include "compiler/schedule/rewrites/pack.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

std::vector<Expr> FirstAxes(int count) {
  std::vector<Expr> axes;
  for (int axis = 0; axis < count; ++axis) axes.push_back(Axis(axis));
  return axes;
}

const Stage& StageOf(const Workload& workload, int tensor) {
  return workload.stages[workload.Producer(tensor)];
}

bool AddsWeights(const Stage& stage, const Stage& weights) {
  const int rows = weights.rank - 1;
  std::vector<Expr> indices = FirstAxes(rows);
  indices.push_back(Axis(stage.rank));
  const Expr weight = Read(weights.results[0], DType::kFloat32, indices);
  const auto is_weight = [&](const Expr& e) { return (e.Is(kCast) ? e[0] : e) == weight; };
  const auto reads_weights = [&](const Expr& read) { return read.id() == weight.id(); };
  return stage.rank >= rows && stage.axis_count() == stage.rank + 1 && stage.values[0].Is(kAdd) &&
         stage.extents.back() == weights.extents.back() &&
         std::equal(weights.extents.begin(), weights.extents.end() - 1, stage.extents.begin()) &&
         std::ranges::any_of(Factors(stage), is_weight) &&
         std::ranges::count_if(ReadsOf(stage), reads_weights) == 1 &&
         stage.initial[0] == Constant(stage.values[0].type(), 0);
}

// The scores, with the product that they finish, and all that follows up to the sums.
std::vector<int> SweptTensors(const Workload& workload, const SoftmaxSums& softmax) {
  std::vector<int> tensors = {softmax.scores, softmax.peaks, softmax.weights};
  tensors.insert(tensors.end(), softmax.sums.begin(), softmax.sums.end());
  for (const Expr& read : ReadsOf(StageOf(workload, softmax.scores))) {
    const int producer = workload.Producer(read.id());
    const std::optional<Job> fused = producer < 0 ? std::nullopt : FusedJob(workload, producer);
    if (fused && !fused->border && fused->writes[0].indices == FirstAxes(fused->stage.rank)) {
      tensors.insert(tensors.begin(), read.id());
      break;
    }
  }
  return tensors;
}

// The other stages that need a swept one.
std::set<int> Dependants(const Workload& workload, const std::vector<int>& swept) {
  std::set<int> found;
  const auto is_swept = [&](int tensor) { return std::ranges::count(swept, tensor) != 0; };
  const auto follows = [&](const Expr& read) {
    return is_swept(read.id()) || found.contains(read.id());
  };
  for (const Stage& stage : workload.stages) {
    if (!is_swept(stage.results[0]) && std::ranges::any_of(ReadsOf(stage), follows))
      found.insert(stage.results.begin(), stage.results.end());
  }
  return found;
}

// Subtracting it leaves a row whose scores are all masked so far with weights of 0, not NaN.
Expr Finite(const Expr& peak) {
  return Max(peak, Constant(DType::kFloat32, std::numeric_limits<float>::lowest()));
}

}  // namespace

std::optional<SoftmaxSums> MatchSoftmaxSums(const Workload& workload, int weights) {
  const Stage& stage = StageOf(workload, weights);
  const Expr& value = stage.values[0];
  if (stage.IsReduction() || stage.rank == 0 || !value.Is(kExp) || !value[0].Is(kSub) ||
      value.type() != DType::kFloat32)
    return std::nullopt;
  const Expr& score = value[0][0];
  const Expr& peak = value[0][1] == Finite(value[0][1].Is(kMax) ? value[0][1][0] : score)
                         ? value[0][1][0]
                         : value[0][1];
  const auto is_temporary = [&](int id) {
    return workload.tensors[id].role == TensorRole::kTemporary;
  };
  if (!score.Is(kRead) || score.operands() != FirstAxes(stage.rank) || !peak.Is(kRead) ||
      peak.operands() != FirstAxes(stage.rank - 1) ||
      !std::ranges::all_of(std::array{score.id(), peak.id(), weights}, is_temporary))
    return std::nullopt;
  const Stage& peaks = StageOf(workload, peak.id());
  if (peaks.extents != stage.extents || workload.tensors[score.id()].shape != stage.extents ||
      peaks.values != std::vector{Max(Accumulator(0, score.type()), score)} ||
      peaks.initial[0] != Lowest(score.type()) ||
      StageOf(workload, score.id()).results.size() != 1 ||
      workload.Consumers(workload.Producer(score.id())).size() != 2)
    return std::nullopt;

  SoftmaxSums softmax = {score.id(), peak.id(), weights, {}};
  for (const int consumer : workload.Consumers(workload.Producer(weights))) {
    if (!AddsWeights(workload.stages[consumer], stage)) return std::nullopt;
    softmax.sums.push_back(workload.stages[consumer].results[0]);
  }
  // Nothing in a chunk may need a result of the whole sweep.
  std::set<int> finished = Dependants(workload, SweptTensors(workload, softmax));
  finished.insert(softmax.sums.begin(), softmax.sums.end());
  finished.insert(softmax.peaks);
  for (const int sum : softmax.sums) {
    const auto is_finished = [&](const Expr& read) { return finished.contains(read.id()); };
    if (std::ranges::any_of(ReadsOf(StageOf(workload, sum)), is_finished)) return std::nullopt;
  }
  return softmax;
}

std::vector<Job> StartSweep(Workload& workload, const SoftmaxSums& softmax, int64_t chunk) {
  const std::vector<int> swept = SweptTensors(workload, softmax);
  const std::set<int> later = Dependants(workload, swept);
  std::ranges::stable_sort(workload.stages, {}, [&](const Stage& stage) {
    if (later.contains(stage.results[0])) return 2;
    return static_cast<int>(std::ranges::count(swept, stage.results[0]));
  });
  const int factors = static_cast<int>(workload.tensors.size());
  workload.tensors.push_back({.shape = workload.tensors[softmax.peaks].shape});

  const Stage& weights = StageOf(workload, softmax.weights);
  const int rows = weights.rank - 1;
  const Expr peak = Read(softmax.peaks, DType::kFloat32, FirstAxes(rows));
  const Expr factor = Read(factors, DType::kFloat32, FirstAxes(rows));
  std::vector<Job> jobs = {swept[0] == softmax.scores
                               ? PlainJob(StageOf(workload, swept[0]))
                               : *FusedJob(workload, workload.Producer(swept[0])),
                           PlainJob(StageOf(workload, softmax.peaks)), PlainJob(weights)};
  const Expr higher = Max(peak, Accumulator(0, DType::kFloat32));
  jobs[1].writes = {{factors, FirstAxes(rows), Unary(kExp, Finite(peak) - Finite(higher))},
                    {softmax.peaks, FirstAxes(rows), higher}};
  const Expr& score = weights.values[0][0][0];
  jobs[2].stage.values[0] = jobs[2].writes[0].value = Unary(kExp, score - Finite(peak));
  // 0, unless the definition gives NaN for a row whose scores are all masked.
  const Expr of_masked = Unary(kExp, Lowest(DType::kFloat32) - weights.values[0][0][1]);
  for (const int sum : softmax.sums) {
    Job::Write& write = jobs.emplace_back(PlainJob(StageOf(workload, sum))).writes[0];
    const DType type = write.value.type();
    write.value = Read(sum, type, write.indices) * Cast(type, factor) + write.value +
                  Select(Accumulator(1, DType::kBool), Cast(type, of_masked), 0);
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].sweep = {.rows = rows,
                     .key_axis = i < 3 ? rows : jobs[i].stage.rank,
                     .chunk = chunk,
                     .limit = FindStepLimit(workload, jobs[1].stage),
                     .jobs_left = jobs.size() - i};
  }
  return jobs;
}

Job InChunk(Job job, const Expr& first, const Expr& count, const Expr& is_last) {
  const int axis = job.sweep->key_axis;
  if (axis < job.stage.rank) return job;
  job.stage.extents[axis] = count;
  job.stage.values[0] = Substitute(job.stage.values[0], Axis(axis), Axis(axis) + first);
  for (Job::Write& write : job.writes)
    write.value = Substitute(write.value, kAccumulator, std::array{Expr(), is_last});
  return job;
}

Job BeforeSweep(const Job& job) {
  return PlainJob({.results = job.stage.results,
                   .extents = job.Shape(),
                   .rank = job.stage.rank,
                   .values = job.stage.initial});
}

}  // namespace hone::schedule
