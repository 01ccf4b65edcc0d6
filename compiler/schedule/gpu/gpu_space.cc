// Reading guide. The rules run in three steps, each asking the Decider where there is a choice:
//   1. rewrites, and each reduction's method (here);
//   2. grouping jobs into launches (here);
//   3. what each thread does (mapping_rule.h).
#include "compiler/schedule/gpu/gpu_space.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/gpu/mapping_rule.h"
#include "compiler/schedule/gpu/row_blocks.h"
#include "compiler/schedule/gpu/sweep.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/dot_choice.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/tensor/panels.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

// The values of a reduction's `algorithm` decision.
enum Method : uint8_t { kSpread, kTeam, kTile };

// About what a block gets through in the time that a launch takes.
constexpr int64_t kSmallWork = 1 << 15;

struct Plan {
  std::string name;
  Method method = kSpread;
  loop::Multiplier multiplier = loop::Multiplier::kThreads;
};

class GpuRules {
 public:
  GpuRules(const Gpu& gpu, GpuSchedule& schedule, Decider& decider)
      : gpu_(gpu), schedule_(schedule), decider_(decider) {}

  absl::Status Run() {
    for (const int stage : Stages()) HONE_RETURN_IF_ERROR(ChooseDot(stage));
    const std::optional<SoftmaxSums> softmax = FindAttention();
    for (const int stage : Stages()) {
      if (!softmax || (stage != softmax->scores && stage != softmax->weights))
        HONE_RETURN_IF_ERROR(ChooseInlining(stage));
    }
    if (const std::optional<SoftmaxSums> still = FindAttention()) {
      const int64_t chunk = decider_.Decide("sweep.chunk", {32, 64, 128}, 64);
      HONE_RETURN_IF_ERROR(schedule_.Apply({"sweep", {still->weights, chunk}}));
    }
    for (const int stage : Stages()) HONE_RETURN_IF_ERROR(ChooseMethod(stage));
    for (const int stage : Stages()) {
      if (schedule_.CanFuse(stage)) HONE_RETURN_IF_ERROR(schedule_.Apply({"fuse", {stage}}));
    }
    const std::vector<Job> jobs = schedule_.Jobs();
    std::vector<std::span<const Job>> launches;
    for (std::span<const Job> left = jobs; !left.empty();) {
      // A sweep's jobs come all or none.
      const auto with_next = [&](size_t count) {
        const auto is_swept = [&](size_t back) {
          return back < left.size() && left[left.size() - 1 - back].sweep;
        };
        while (is_swept(count) && is_swept(count + 1)) ++count;
        return count + 1;
      };
      size_t count = with_next(0);
      while (count < left.size() && ChooseToJoin(left.last(with_next(count))))
        count = with_next(count);
      launches.insert(launches.begin(), left.last(count));
      left = left.first(left.size() - count);
    }
    for (const std::span<const Job> launch : launches) HONE_RETURN_IF_ERROR(MapLaunch(launch));
    return absl::OkStatus();
  }

 private:
  const Workload& workload() const { return schedule_.workload(); }
  Job JobOf(int stage) const { return schedule_.JobOf(stage); }

  // A stand-in for the size of any piece, for which only its typical value is known.
  Expr SomePiece(const Expr& whole, int64_t size) const {
    const Expr piece = PieceOf(whole, size, Variable(0));
    return piece.Is(kInt) ? piece
                          : Symbol(workload().symbol_count,
                                   std::clamp<int64_t>(TypicalExtent(whole), 1, size));
  }

  // What is computed at once: all of it, or one chunk of a sweep.
  std::pair<Job, Box> OnePass(const Job& job) const {
    Box box(job.Shape());
    if (!job.sweep) return {job, box};
    const int axis = job.sweep->key_axis;
    const Expr keys = SomePiece(job.stage.extents[axis], job.sweep->chunk);
    if (axis < job.stage.rank) box.extents[axis] = keys;
    return {InChunk(job, 0, keys, BoolConstant(false)), box};
  }

  // A softmax whose weights multiply something.
  std::optional<SoftmaxSums> FindAttention() const {
    for (const int stage : Stages()) {
      std::optional<SoftmaxSums> softmax = MatchSoftmaxSums(workload(), stage);
      const auto multiplies = [&](int sum) { return Factors(JobOf(sum).stage).size() == 2; };
      if (softmax && std::ranges::any_of(softmax->sums, multiplies)) return softmax;
    }
    return std::nullopt;
  }

  // Those that are not computed when compiling, consumers first.
  std::vector<int> Stages() const {
    std::vector<int> stages;
    for (const Job& job : schedule_.Jobs()) stages.insert(stages.begin(), job.name());
    return stages;
  }

  std::string NextName(std::string_view kind) { return absl::StrCat(kind, counts_[kind]++); }

  absl::Status ChooseDot(int stage) {
    if (workload().Producer(stage) < 0) return absl::OkStatus();
    const std::vector<DotForm> forms = DotFormsFor(JobOf(stage).stage, Target{.gpu = gpu_});
    const DotForm form =
        forms.empty() ? DotForm::kNone : ChooseDotForm(forms, NextName("dot"), decider_);
    if (form == DotForm::kNone) return absl::OkStatus();
    HONE_RETURN_IF_ERROR(schedule_.Apply({"dot", {stage, static_cast<int64_t>(form)}}));
    return schedule_.CanNest(stage) ? schedule_.Apply({"nest", {stage}}) : absl::OkStatus();
  }

  // A launch and a trip through memory cost more than repeating a little arithmetic.
  absl::Status ChooseInlining(int name) {
    constexpr int kLargestValue = 64;
    constexpr int kLargestConsumer = 400;
    const Stage stage = JobOf(name).stage;
    const auto is_large = [&](int c) {
      const Stage& consumer = workload().stages[c];
      return consumer.values[0].size() > kLargestConsumer || JobOf(consumer.results[0]).inner;
    };
    const auto is_its_reduction = [&](const Expr& read) {
      const int producer = workload().Producer(read.id());
      return producer >= 0 && FusedJob(workload(), producer).has_value();
    };
    if (stage.IsReduction() || workload().tensors[name].role != TensorRole::kTemporary ||
        stage.values[0].size() > kLargestValue ||
        std::ranges::any_of(workload().Consumers(workload().Producer(name)), is_large) ||
        std::ranges::any_of(ReadsOf(stage), is_its_reduction)) {
      return absl::OkStatus();
    }
    const bool is_cheap = !Contains(stage.values[0], [](const Expr& node) {
      return node.kind() >= kSqrt && node.kind() <= kSigmoid;
    });
    if (!decider_.DecideWhether(NextName("value") + ".inline", is_cheap)) return absl::OkStatus();
    return schedule_.Apply({"inline", {name}});
  }

  // Products of bytes, and of float16 tensors, lose nothing on tensor cores.
  loop::Multiplier MultiplierFor(const MatrixView& view) const {
    using enum loop::Multiplier;
    const auto is_half = [](const MatrixView::Operand& operand) {
      return operand.factor.Is(kCast) && operand.factor[0].type() == DType::kFloat16;
    };
    if (!gpu_.HasTensorCores()) return kThreads;
    if (view.term.Is(kDot)) return kBytes;
    if (gpu_.precision == Precision::kFloat16 || (is_half(view.rows) && is_half(view.columns)))
      return kFloat16;
    return gpu_.precision == Precision::kTf32 ? kTf32 : kThreads;
  }

  absl::Status ChooseMethod(int stage) {
    const auto [job, box] = OnePass(JobOf(stage));
    Plan& plan = plans_[stage];
    const int64_t steps = TypicalElements(job.ReducedShape());
    const int64_t elements = TypicalElements(box.extents);
    std::optional<MatrixView> view = ViewAsMatrices(workload(), job, box);
    if (job.inner && (!gpu_.HasTensorCores() || job.inner->words != 8)) view.reset();
    plan.name = NextName(view ? "product" : (job.stage.IsReduction() ? "reduce" : "map"));
    if (!MatchSimpleReduction(job.stage) || steps < 2 || elements == 0) return absl::OkStatus();

    constexpr int64_t kNarrow = 8;
    const int64_t idle = 512 * int64_t{gpu_.units} / elements;  // Threads for each element.
    std::vector<int64_t> methods = {kSpread};
    if (steps >= kNarrow) methods.push_back(kTeam);
    Method guess =
        steps >= 32 && (idle > 1 || HasContiguousSteps(workload(), job.stage)) ? kTeam : kSpread;
    if (view) {
      plan.multiplier = MultiplierFor(*view);
      const bool rounds = plan.multiplier == loop::Multiplier::kTf32 ||
                          plan.multiplier == loop::Multiplier::kFloat16;
      const bool is_narrow = std::min({view->rows.index.Typical(), view->columns.index.Typical(),
                                       view->depth.Typical()}) < kNarrow;
      if (!is_narrow || rounds) methods.clear();
      methods.push_back(guess = kTile);
    }
    plan.method =
        static_cast<Method>(decider_.Decide(NextName(kAlgorithmDecision), methods, guess));
    if (job.sweep || job.inner) return absl::OkStatus();
    if (!CountElements(job.ReducedShape()).Is(kInt)) return PackWeights(stage);

    // A thread of a tile has many elements, and a team has many threads for one.
    const int64_t parts =
        plan.method == kSpread
            ? 1
            : ChooseParts(job, plan, plan.method == kTile ? 4 * idle : idle / 256);
    if (parts > 1 || (plan.method == kTile && job.ReducedShape().size() > 1)) {
      HONE_RETURN_IF_ERROR(schedule_.Apply({"split_reduction", {stage, parts}}));
    }
    if (parts == 1) return PackWeights(stage);
    const int partial = static_cast<int>(workload().tensors.size()) - 1;
    plans_[partial] = std::exchange(plan, {.name = plan.name + ".parts"});
    return PackWeights(partial);
  }

  int64_t ChooseParts(const Job& job, const Plan& plan, int64_t guess) {
    constexpr int64_t kMostPartialSums = 1 << 21;
    const int64_t steps = TypicalElements(job.ReducedShape());
    const int64_t fewest_steps = plan.method == kTile ? 64 : 1024;
    std::vector<int64_t> options = {1};
    for (const int64_t parts : {2, 3, 4, 6, 8, 9, 12, 16, 18, 24, 32, 64, 128, 256}) {
      // Each part keeps the vectors aligned that the whole would.
      if (steps % (steps % 4 == 0 ? 4 * parts : parts) == 0 && steps / parts >= fewest_steps &&
          parts * TypicalElements(job.Shape()) <= kMostPartialSums) {
        options.push_back(parts);
      }
    }
    return decider_.Decide(plan.name + ".split", options, guess);
  }

  // Lays them out so that neighbouring threads read neighbours.
  absl::Status PackWeights(int stage) {
    const Plan& plan = plans_[stage];
    for (int factor = 0; factor < std::ssize(Factors(JobOf(stage).stage)); ++factor) {
      const Stage definition = JobOf(stage).stage;
      const Expr value = Factors(definition)[factor];
      int axis = definition.rank - 1;
      while (axis >= 0 && !Contains(value, Axis(axis))) --axis;
      // Weights in panels serve several versions of a kernel.
      const auto must_stay = [&](const Expr& e) {
        return e.Is(kSymbol) || (e.Is(kAxis) && !definition.extents[e.id()].Is(kInt)) ||
               (e.Is(kRead) && IsInPanels(e));
      };
      if (axis < 0 || !IsMadeOfConstants(value, ConstantTensors(workload())) ||
          Contains(value, must_stay) || !Contains(value, Axis(definition.axis_count() - 1)) ||
          Dequantizes(value)) {
        continue;
      }
      const bool is_by_steps =
          plan.method == kTeam || plan.multiplier != loop::Multiplier::kThreads;
      if (!value.Is(kWord) &&
          IsContiguousAlong(workload(), value, is_by_steps ? definition.axis_count() - 1 : axis)) {
        continue;
      }
      const int64_t width = is_by_steps ? 1 : definition.extents[axis].int_value();
      HONE_RETURN_IF_ERROR(schedule_.Apply({"pack", {stage, factor, axis, width}}));
    }
    return absl::OkStatus();
  }

  // Whether the first of these jobs goes into the launch of the others.
  bool ChooseToJoin(std::span<const Job> jobs) {
    // With fewer rows, a block's scores would not fit its shared memory.
    const std::vector<Expr> shared = FindSharedRows(jobs).extents;
    const auto swept =
        std::ranges::find_if(jobs, [](const Job& job) { return job.sweep.has_value(); });
    if (swept != jobs.end())
      return swept == jobs.begin() && std::cmp_equal(shared.size(), swept->sweep->rows);
    const int64_t rows = std::max<int64_t>(TypicalElements(shared), 1);
    int64_t most_work = 0;
    bool has_large_product = false;
    for (const Job& job : jobs) {
      const int64_t work = TypicalElements(job.stage.extents);
      // One block must not be left with all of a size that may turn out large.
      if (work == 0 || (shared.empty() && !CountElements(job.stage.extents).Is(kInt))) return false;
      most_work = std::max(most_work, work / rows);
      has_large_product |= plans_[job.name()].method == kTile && rows < 4 * gpu_.units;
    }
    if (most_work > 32 * kSmallWork) return false;
    return decider_.DecideWhether(plans_[jobs[0].name()].name + ".guest",
                                  most_work <= kSmallWork && !has_large_product);
  }

  int64_t BytesInSweptRow(std::span<const Job> jobs) const {
    int64_t bytes = 0;
    for (const Job& job : jobs.first(jobs[0].sweep->jobs_left)) {
      const int64_t elements =
          job.sweep->key_axis < job.stage.rank
              ? job.sweep->chunk
              : TypicalElements(
                    std::span(job.stage.extents).first(job.stage.rank).subspan(job.sweep->rows));
      for (const Job::Write& write : job.writes) bytes += elements * ByteWidth(write.value.type());
    }
    return bytes;
  }

  absl::Status MapLaunch(std::span<const Job> jobs) {
    const std::string& name = plans_[jobs.back().name()].name;
    const bool has_tile = std::ranges::any_of(
        jobs, [&](const Job& job) { return plans_[job.name()].method == kTile; });
    // Larger blocks would leave a tile's threads too few registers.
    std::vector<int64_t> sizes = {32, 64, 128, 256, has_tile ? 256 : 512};
    std::erase_if(sizes, [&](int64_t size) { return size > 32 && size > gpu_.max_threads; });
    const int64_t threads = decider_.Decide(name + ".threads", sizes, 128);

    const bool is_alone = jobs.size() == 1;
    const SharedRows rows = FindSharedRows(jobs);
    int64_t height = 1;
    if (!is_alone && !rows.extents.empty()) {
      std::vector<int64_t> heights = {1, 2, 4, 8, 16, 32, 64};
      for (int64_t& option : heights)
        option =
            std::min(option, std::max<int64_t>(rows.extents.back().AsInt().value_or(option), 1));
      if (jobs[0].sweep)
        std::erase_if(heights, [&](int64_t h) {
          return h > 1 && h * BytesInSweptRow(jobs) > kMostKeptBytes;
        });
      height = decider_.Decide(name + ".height", heights, has_tile ? 16 : 1);
    }
    HONE_RETURN_IF_ERROR(schedule_.Apply({"launch", {threads, height}}));
    for (size_t i = 0; i < jobs.size(); ++i) {
      const Plan& plan = plans_[jobs[i].name()];
      const auto [job, box] = OnePass(jobs[i]);
      JobSetting setting{plan.name,
                         box,
                         threads,
                         2 * gpu_.units,
                         gpu_.MostSharedBytes(),
                         gpu_.CopiesAsynchronously()};
      if (!is_alone) {
        for (const int axis : rows.axes[i])
          setting.box.extents[axis] =
              axis == rows.axes[i].back() ? SomePiece(rows.extents.back(), height) : 1;
        setting.blocks = 1;
        setting.shared_bytes -= kMostKeptBytes;
      }
      HONE_RETURN_IF_ERROR(
          schedule_.Apply(MappingStep(job.name(), ChooseMapping(job, plan, setting))));
    }

    return absl::OkStatus();
  }

  Mapping ChooseMapping(const Job& job, const Plan& plan, const JobSetting& setting) {
    if (plan.method == kTeam) return ChooseTeam(workload(), job, setting, decider_);
    if (plan.method == kTile) {
      if (const std::optional<MatrixView> view = ViewAsMatrices(workload(), job, setting.box)) {
        return ChooseBlockTile(*view, plan.multiplier, setting, decider_);
      }
    }
    return ChooseSpread(job, setting, decider_);
  }

  const Gpu& gpu_;
  GpuSchedule& schedule_;
  Decider& decider_;
  std::map<std::string_view, int> counts_;
  std::map<int, Plan> plans_;  // By stage.
};

}  // namespace

absl::StatusOr<Trace> DeriveGpuSchedule(const Workload& workload, const Gpu& gpu,
                                        Decider& decider) {
  GpuSchedule schedule(workload);
  HONE_RETURN_IF_ERROR(GpuRules(gpu, schedule, decider).Run());
  return Trace{decider.TakeDecisions(), schedule.steps()};
}

Trace TrivialGpuSchedule(const Workload& workload) {
  Trace trace;
  for (const Job& job : GpuSchedule(workload).Jobs()) {
    trace.steps.push_back({"launch", {32, 1}});
    trace.steps.push_back(MappingStep(job.name(), Spread()));
  }
  return trace;
}

}  // namespace hone::schedule
