#include "compiler/schedule/schedule.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/schedule/rewrites/dot.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/schedule/rewrites/pairs.h"
#include "compiler/schedule/rewrites/split_sum.h"
#include "compiler/schedule/rewrites/strassen.h"
#include "compiler/schedule/rewrites/winograd.h"
#include "compiler/schedule/rewrites/winograd_1d.h"
#include "compiler/tensor/edit.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

constexpr int64_t kLargestStep = int64_t{1} << 40;

}  // namespace

int StageSchedule::Position(int64_t loop) const {
  const auto found = std::ranges::find(loops, loop, &Loop::id);
  return found == loops.end() ? -1 : static_cast<int>(found - loops.begin());
}

int StageSchedule::TileStart() const {
  int start = static_cast<int>(loops.size());
  while (start > 0 && loop::IsTileLoop(loops[start - 1].kind)) --start;
  return start;
}

Schedule::Schedule(Workload workload) : workload_(std::move(workload)) { ResetChangedStages({}); }

void Schedule::ResetChangedStages(const Workload& before) {
  schedules_.resize(workload_.tensors.size());
  for (const Stage& stage : workload_.stages) {
    const int old = before.Producer(stage.results[0]);
    if (old >= 0 && before.stages[old].extents == stage.extents) continue;
    StageSchedule& schedule = schedules_[stage.results[0]] = {};
    for (int axis = 0; axis < stage.axis_count(); ++axis) schedule.loops.push_back({axis, axis});
  }
}

bool Schedule::IsStage(int64_t stage) const {
  return std::ranges::any_of(workload_.stages,
                             [&](const Stage& s) { return s.results[0] == stage; });
}

bool Schedule::Begin(const char* primitive, std::vector<int64_t> arguments) {
  if (!status_.ok()) return false;
  steps_.push_back({primitive, std::move(arguments)});
  return Require(IsStage(steps_.back().arguments[0]), "there is no such stage");
}

bool Schedule::Require(bool condition, const char* problem) {
  if (!condition) {
    status_ =
        InvalidError("the step \"", steps_.back().primitive, " ",
                     absl::StrJoin(steps_.back().arguments, " "), "\" does not apply: ", problem);
  }
  return condition;
}

void Schedule::Inline(int stage) {
  if (!Begin("inline", {stage}) ||
      !Require(!this->stage(stage).IsReduction() &&
                   workload_.tensors[stage].role == TensorRole::kTemporary,
               "the stage is a reduction or an output")) {
    return;
  }
  const int index = workload_.Producer(stage);
  InlineStage(workload_, index);
  workload_.stages.erase(workload_.stages.begin() + index);
}

bool Schedule::BeginPacking(const char* primitive, int stage, int factor, int axis, int64_t width) {
  return Begin(primitive, {stage, factor, axis, width}) &&
         Require(factor >= 0 && factor < std::ssize(Factors(this->stage(stage))) && axis >= 0 &&
                     axis < this->stage(stage).rank && width > 0,
                 "there is no such factor or axis");
}

int Schedule::Pack(int stage, int factor, int axis, int64_t width) {
  if (!BeginPacking("pack", stage, factor, axis, width) ||
      !Require(!IsPaired(this->stage(stage)), "a paired term takes pack_reads"))
    return -1;
  const Workload before = workload_;
  const int packed = PackFactor(workload_, workload_.Producer(stage), factor, axis, width);
  ResetChangedStages(before);
  return packed;
}

int Schedule::PackReads(int stage, int factor, int axis, int64_t width) {
  if (!BeginPacking("pack_reads", stage, factor, axis, width) ||
      !Require(CanPackReads(Factors(this->stage(stage))[factor], axis),
               "the axis is no whole index of the factor's reads")) {
    return -1;
  }
  const Workload before = workload_;
  const int packed =
      hone::schedule::PackReads(workload_, workload_.Producer(stage), factor, axis, width);
  ResetChangedStages(before);
  return packed;
}

void Schedule::Dot(int stage, DotForm form, bool packs_window) {
  if (!Begin(packs_window ? "window_dot" : "dot", {stage, static_cast<int64_t>(form)}) ||
      !Require((packs_window ? CanPackWindow : CanUseDot)(this->stage(stage), form),
               "the stage is no product of such elements")) {
    return;
  }
  const Workload before = workload_;
  ApplyDot(workload_, workload_.Producer(stage), form, packs_window);
  ResetChangedStages(before);
}

void Schedule::Rewrite(const char* primitive, int stage, int number,
                       absl::FunctionRef<bool(int)> allows, const char* problem,
                       absl::FunctionRef<void(Workload&, int, int)> apply) {
  if (!Begin(primitive, {stage, number}) || !Require(allows(workload_.Producer(stage)), problem))
    return;
  const Workload before = workload_;
  apply(workload_, workload_.Producer(stage), number);
  ResetChangedStages(before);
}

void Schedule::Winograd(int stage, int size) {
  Rewrite(
      "winograd", stage, size,
      [&](int index) { return std::ranges::count(WinogradSizes(workload_, index), size) != 0; },
      "the stage is no convolution that allows this size", ApplyWinograd);
}

void Schedule::WinogradLine(int stage, int size) {
  Rewrite(
      "winograd_line", stage, size,
      [&](int index) { return std::ranges::count(LineTileSizes(workload_, index), size) != 0; },
      "the stage is no convolution that allows this size", ApplyWinogradToLine);
}

void Schedule::Strassen(int stage, int levels, bool in_pairs) {
  Rewrite(
      in_pairs ? "paired_strassen" : "strassen", stage, levels,
      [&](int index) {
        return std::ranges::count(StrassenLevels(workload_, index), levels) != 0 &&
               (!in_pairs || CanPair(workload_, index));
      },
      "the stage is no product that can be halved so often",
      [&](Workload& workload, int index, int) {
        ApplyStrassen(workload, index, levels, in_pairs);
      });
}

void Schedule::Pair(int stage) {
  if (!Begin("pair", {stage}) || !Require(CanPair(workload_, workload_.Producer(stage)),
                                          "the stage is no product whose steps can be paired"))
    return;
  const Workload before = workload_;
  ApplyPairs(workload_, workload_.Producer(stage));
  ResetChangedStages(before);
}

void Schedule::SplitSum(int stage, int parts) {
  Rewrite(
      "split_sum", stage, parts,
      [&](int index) { return CanSplitSum(workload_.stages[index], parts); },
      "the stage is no reduction that has so many parts", ApplySplitSum);
}

int Schedule::Split(int stage, int loop, int64_t factor, Tail tail) {
  if (!Begin("split", {stage, loop, factor, static_cast<int64_t>(tail)})) return -1;
  std::vector<Loop>& loops = schedules_[stage].loops;
  const int position = of(stage).Position(loop);
  if (!Require(position >= 0 && factor > 0 && factor <= kLargestStep / loops[position].step,
               "there is no such loop, or the factor is out of range")) {
    return -1;
  }
  const Loop outer{.id = static_cast<int>(loops.size()),
                   .axis = loops[position].axis,
                   .step = loops[position].step * factor,
                   .tail = tail};
  loops.insert(loops.begin() + position, outer);
  return outer.id;
}

void Schedule::Reorder(int stage, std::span<const int> loops) {
  std::vector<int64_t> arguments = {stage};
  arguments.insert(arguments.end(), loops.begin(), loops.end());
  if (!Begin("reorder", std::move(arguments)) ||
      !Require(std::ranges::is_permutation(loops, of(stage).loops, {}, {}, &Loop::id),
               "it must list each loop once")) {
    return;
  }
  std::vector<Loop> ordered;
  for (const int loop : loops) ordered.push_back(of(stage).loops[of(stage).Position(loop)]);
  schedules_[stage].loops = std::move(ordered);
}

void Schedule::SetKind(const char* primitive, int stage, int loop, loop::LoopKind kind) {
  if (Begin(primitive, {stage, loop}) && Require(of(stage).Position(loop) >= 0, "no such loop")) {
    schedules_[stage].loops[of(stage).Position(loop)].kind = kind;
  }
}

void Schedule::Parallelize(int stage, int loop) {
  SetKind("parallelize", stage, loop, loop::LoopKind::kParallel);
}

void Schedule::Unroll(int stage, int loop) {
  SetKind("unroll", stage, loop, loop::LoopKind::kUnrolled);
}

void Schedule::Vectorize(int stage, int loop) {
  SetKind("vectorize", stage, loop, loop::LoopKind::kVectorized);
}

void Schedule::ComputeAt(int stage, int host, int loop) {
  if (Begin("compute_at", {stage, host, loop})) schedules_[stage].place = {host, loop};
}

void Schedule::Prefetch(int stage, int tensor) {
  if (Begin("prefetch", {stage, tensor}) &&
      Require(tensor >= 0 && tensor < std::ssize(workload_.tensors), "there is no such tensor")) {
    schedules_[stage].prefetched.push_back(tensor);
  }
}

void Schedule::Replay(const Step& step) {
  if (!status_.ok()) return;
  std::vector<int> a;  // Out of range, an argument becomes one that every primitive refuses.
  for (const int64_t argument : step.arguments) {
    a.push_back(std::in_range<int>(argument) ? static_cast<int>(argument) : -1);
  }
  const auto is = [&](std::string_view primitive, size_t arity) {
    return step.primitive == primitive && a.size() == arity;
  };
  if (is("inline", 1)) {
    Inline(a[0]);
  } else if (is("pack", 4)) {
    Pack(a[0], a[1], a[2], a[3]);
  } else if (is("pack_reads", 4)) {
    PackReads(a[0], a[1], a[2], a[3]);
  } else if (is("dot", 2) || is("window_dot", 2)) {
    Dot(a[0], DotFormNumbered(a[1]), is("window_dot", 2));
  } else if (is("winograd", 2)) {
    Winograd(a[0], a[1]);
  } else if (is("winograd_line", 2)) {
    WinogradLine(a[0], a[1]);
  } else if (is("strassen", 2) || is("paired_strassen", 2)) {
    Strassen(a[0], a[1], is("paired_strassen", 2));
  } else if (is("pair", 1)) {
    Pair(a[0]);
  } else if (is("split_sum", 2)) {
    SplitSum(a[0], a[1]);
  } else if (is("split", 4) && (a[3] == 0 || a[3] == 1)) {
    Split(a[0], a[1], step.arguments[2], static_cast<Tail>(a[3]));
  } else if (step.primitive == "reorder" && !a.empty()) {
    Reorder(a[0], std::span(a).subspan(1));
  } else if (is("parallelize", 2)) {
    Parallelize(a[0], a[1]);
  } else if (is("unroll", 2)) {
    Unroll(a[0], a[1]);
  } else if (is("vectorize", 2)) {
    Vectorize(a[0], a[1]);
  } else if (is("compute_at", 3)) {
    ComputeAt(a[0], a[1], a[2]);
  } else if (is("prefetch", 2)) {
    Prefetch(a[0], a[1]);
  } else {
    steps_.push_back(step);
    Require(false, "no primitive has this name and these arguments");
  }
}

std::vector<int> Schedule::Consumers(int stage) const {
  std::vector<int> consumers = workload_.Consumers(workload_.Producer(stage));
  for (int& consumer : consumers) consumer = workload_.stages[consumer].results[0];
  return consumers;
}

bool Schedule::IsInside(int stage, int host, int position) const {
  for (auto place = of(stage).place; place; place = of(place->host).place) {
    if (place->host == host) return of(host).Position(place->loop) >= position;
  }
  return false;
}

absl::Status Schedule::ValidateLoops(int stage) const {
  const Stage& definition = this->stage(stage);
  const std::vector<Loop>& loops = of(stage).loops;
  const bool keeps_order = definition.IsReduction() && !MatchSimpleReduction(definition);
  std::vector<int64_t> steps(definition.axis_count(), std::numeric_limits<int64_t>::max());
  int reduced_axis = 0;
  for (size_t i = 0; i < loops.size(); ++i) {
    const Loop& loop = loops[i];
    const bool reduces = loop.axis >= definition.rank;
    const bool is_first_on_axis = steps[loop.axis] == std::numeric_limits<int64_t>::max();
    if (loop.step > std::exchange(steps[loop.axis], loop.step)) {
      return InvalidError("a loop is inside one that takes smaller steps on its axis");
    }
    if (loop.kind == loop::LoopKind::kParallel &&
        (reduces || of(stage).place || !is_first_on_axis ||
         (i > 0 && loops[i - 1].kind != loop::LoopKind::kParallel))) {
      return InvalidError("only a phase's outermost loops, one for each axis, can be parallel");
    }
    if (loop.kind == loop::LoopKind::kVectorized && i + 1 != loops.size()) {
      return InvalidError("only the innermost loop can be vectorized");
    }
    if (reduces && keeps_order &&
        (loop.kind == loop::LoopKind::kVectorized ||
         loop.axis < std::exchange(reduced_axis, loop.axis))) {
      return InvalidError("this reduction's steps must stay in order");
    }
  }
  return absl::OkStatus();
}

absl::Status Schedule::Validate() const {
  HONE_RETURN_IF_ERROR(status_);
  // Consumers first, so that every chain of hosts is known to end before it is followed.
  for (int index = static_cast<int>(workload_.stages.size()) - 1; index >= 0; --index) {
    const std::vector<int>& results = workload_.stages[index].results;
    const int stage = results[0];
    const std::string where = absl::StrCat("the schedule of t", stage);
    HONE_RETURN_IF_ERROR(At(where, ValidateLoops(stage)));
    if (!of(stage).place) continue;

    const auto [host, loop] = *of(stage).place;
    if (!IsStage(host) || workload_.Producer(host) <= index || of(host).Position(loop) < 0) {
      return InvalidError(where, ": it is placed in a loop of no later stage");
    }
    const std::vector<Loop>& loops = of(host).loops;
    const int position = of(host).Position(loop);
    if (loops[position].kind == loop::LoopKind::kVectorized ||
        (position + 1 < std::ssize(loops) &&
         loops[position + 1].kind == loop::LoopKind::kParallel)) {
      return InvalidError(where, ": it is placed in a vector, or outside a parallel loop");
    }
    const auto is_output = [&](int t) { return workload_.tensors[t].role == TensorRole::kOutput; };
    const auto is_elsewhere = [&](int c) { return c != host && !IsInside(c, host, position); };
    if (std::ranges::any_of(results, is_output) ||
        std::ranges::any_of(Consumers(stage), is_elsewhere)) {
      return InvalidError(where, ": it is needed outside the loop where it is placed");
    }
  }
  return absl::OkStatus();
}

}  // namespace hone::schedule
