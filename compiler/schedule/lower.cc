// Reading guide. Each stage without a place becomes a phase. Its loops are built from the outside
// in, and each one narrows the range of its axis. Where other stages are placed, bounds inference
// (regions.h) says which part of each is needed; that part gets storage and is produced in the same
// way. A reduction keeps its innermost loops' results in registers (accumulators.h).
#include "compiler/schedule/lower.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/loop/gpu/limits.h"
#include "compiler/loop/prefetch.h"
#include "compiler/loop/words.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/cpu/accumulators.h"
#include "compiler/schedule/cpu/tile_registers.h"
#include "compiler/schedule/gpu/lower_gpu.h"
#include "compiler/schedule/loop_builder.h"
#include "compiler/schedule/regions.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/routines.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/storage.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

class Lowerer {
 public:
  // `workload` holds the stages of the schedule's that run in the kernel.
  Lowerer(const Workload& workload, const Schedule& schedule, Storage& storage)
      : workload_(workload), schedule_(schedule), storage_(storage) {
    for (const Stage& stage : workload.stages)
      facts_.try_emplace(stage.results[0], workload, stage);
  }

  absl::StatusOr<loop::StatementPtr> LowerPhase(const Stage& stage) {
    loop::StatementPtr body = Produce(stage.results[0], WholeRegion(stage.extents));
    HONE_RETURN_IF_ERROR(At(absl::StrCat("the schedule of t", stage.results[0]), loops_.status()));
    // Only now are all the loops there that say which panel comes next.
    for (const auto& [buffer, type] : std::exchange(prefetched_, {})) {
      body = loop::PrefetchNextPanel(body, buffer, type);
    }
    return body;
  }

 private:
  // A stage whose loops are being built.
  struct Nest {
    int name;
    const StageFacts& facts;
    const StageSchedule& schedule;
    Accumulators* accumulators = nullptr;
  };

  loop::StatementPtr Produce(int name, const Region& region) {
    const Nest nest{name, facts_.at(name), schedule_.of(name)};
    const std::span<const Loop> loops = nest.schedule.loops;
    const int tasks =
        static_cast<int>(std::ranges::count(loops, loop::LoopKind::kParallel, &Loop::kind));
    for (const int tensor : nest.schedule.prefetched) {
      prefetched_[storage_.view(tensor).buffer] = workload_.tensors[tensor].type;
      if (workload_.tensors[tensor].role == TensorRole::kConstant) storage_.MarkAsWeights(tensor);
    }
    return loops_.Nest(loops.first(tasks), region, [&](const Region& task) {
      const Region interior =
          nest.facts.padding ? Interior(*nest.facts.padding, task, loops_) : task;
      const Expr has_work =
          IsNonEmpty({interior.begin(), interior.begin() + nest.facts.stage->rank}, loops_);
      return loop::MakeBlock(
          {nest.facts.padding ? FillBorder(nest, task, interior) : nullptr,
           has_work.AsInt() == 0 ? nullptr : loop::MakeIf(has_work, Enter(nest, tasks, interior))});
    });
  }

  // The body of the loop before `position`: the stages that are placed there, then the rest.
  loop::StatementPtr Enter(const Nest& nest, int position, const Region& region) {
    if (!loops_.status().ok()) return nullptr;
    const Storage::Top mark = storage_.Mark();
    loop::StatementPtr guests =
        position > 0 ? loops_.Scoped([&] { return ProduceGuests(nest, position - 1, region); })
                     : nullptr;
    loop::StatementPtr rest;
    const Stage& stage = *nest.facts.stage;
    if (stage.IsReduction() && position == AccumulationStart(stage, nest.schedule)) {
      Accumulators accumulators(stage, nest.schedule, region, storage_, loops_);
      Nest reducing = nest;
      reducing.accumulators = &accumulators;
      rest = loop::MakeBlock(
          {accumulators.Begin(),
           Iterate(reducing, position, WithoutMaskedSteps(nest.facts, region, loops_)),
           accumulators.End()});
      if (const DotRow* row = RowOfStep(stage.values[0]); row != nullptr && row->HasTiles())
        rest = loop::MakeEither(rest, row->form, InTileRegisters(nest, position, region));
    } else {
      rest = Iterate(nest, position, region);
    }
    storage_.Release(mark);
    return loop::MakeBlock({guests, rest});
  }

  loop::StatementPtr InTileRegisters(const Nest& nest, int position, const Region& region) {
    const auto is_inside = [&](const Stage& other) {
      return schedule_.IsInside(other.results[0], nest.name, position);
    };
    if (std::ranges::any_of(workload_.stages, is_inside)) return nullptr;
    return SumInTileRegisters(*nest.facts.stage, nest.schedule, region, storage_, loops_,
                              [&](const Expr& value, const std::vector<Expr>& point) {
                                flattened_.clear();
                                return Flatten(value, nest.facts, point, BoolConstant(true));
                              });
  }

  loop::StatementPtr Iterate(const Nest& nest, int position, const Region& region) {
    if (nest.accumulators != nullptr && position == nest.schedule.TileStart()) {
      nest.accumulators->EnterTile(region);
    }
    if (position == std::ssize(nest.schedule.loops)) return ComputeElement(nest, Corner(region));
    const Loop& loop = nest.schedule.loops[position];
    return loops_.Iterate(loop, region[loop.axis], [&](const Range& piece) {
      Region inner = region;
      inner[loop.axis] = piece;
      return Enter(nest, position + 1, inner);
    });
  }

  loop::StatementPtr ComputeElement(const Nest& nest, const std::vector<Expr>& point) {
    std::vector<Expr> values;
    flattened_.clear();
    for (const Expr& value : nest.facts.values) {
      values.push_back(loops_.Simplify(Flatten(value, nest.facts, point, BoolConstant(true))));
    }
    if (nest.accumulators != nullptr) return nest.accumulators->Step(point, values);
    return StoreAt(nest.name, point, values[0]);
  }

  loop::StatementPtr StoreAt(int tensor, const std::vector<Expr>& point, const Expr& value) const {
    const BufferView& view = storage_.view(tensor);
    return loop::MakeStore(view.buffer, loops_.Simplify(view.Offset(point)), value);
  }

  // Puts `point` for the axes and loads for the reads. `guard` holds where `expr` is needed.
  Expr Flatten(const Expr& expr, const StageFacts& facts, const std::vector<Expr>& point,
               const Expr& guard) {
    if (expr.Is(kAxis)) return point[expr.id()];
    if (expr.operands().empty() && !expr.Is(kRead)) return expr;
    if (expr.type() == DType::kBool && !IsData(expr)) {
      Expr& condition = flattened_[expr];
      if (!condition.defined()) condition = Substitute(expr, kAxis, point);
      return condition;
    }
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) {
      Expr inner = guard;
      if (expr.Is(kSelect) && !operands.empty() && !facts.guarded_reads.empty()) {
        inner = And(guard, GuardOf(operands[0], operands.size() == 1));
      }
      operands.push_back(Flatten(operand, facts, point, inner));
    }
    if (expr.Is(kWord)) return loop::LowerWord(expr.WithOperands(std::move(operands)));
    if (expr.Is(kAdd) && expr[1].Is(kDot)) return AddTerm(operands[0], operands[1]);
    if (!expr.Is(kRead)) return expr.WithOperands(std::move(operands));
    Expr mask = facts.IsGuarded(expr) ? guard : BoolConstant(true);
    const bool clamps = std::ranges::count(facts.reads_to_clamp, expr) != 0;
    for (size_t d = 0; clamps && d < operands.size(); ++d) {
      if (!IsData(expr[d])) continue;
      const Expr& extent = workload_.tensors[expr.id()].shape[d];
      operands[d] = Min(Max(operands[d], 0), extent - 1);
      mask = And(mask, Less(0, extent));
    }
    const BufferView& view = storage_.view(expr.id());
    if (std::ranges::any_of(expr.operands(), IsData))
      return loop::Load(view.buffer, expr.type(), view.Offset(operands), mask);
    Expr& offset = flattened_[expr];
    if (!offset.defined()) offset = view.Offset(operands);
    return loop::Load(view.buffer, expr.type(), offset, mask);
  }

  // Produces the stages that are placed in the host's loop at `position`.
  loop::StatementPtr ProduceGuests(const Nest& host, int position, const Region& region) {
    const auto is_guest = [&](const Stage& stage) {
      const auto& place = schedule_.of(stage.results[0]).place;
      return place && place->host == host.name && place->loop == host.schedule.loops[position].id;
    };
    if (std::ranges::none_of(workload_.stages, is_guest)) return nullptr;

    // A guest may be read by stages placed deeper, so demand flows back through those too.
    std::vector<bool> inside(workload_.tensors.size());
    for (const Stage& stage : workload_.stages) {
      for (const int result : stage.results) {
        inside[result] = schedule_.IsInside(stage.results[0], host.name, position);
      }
    }
    std::vector<std::optional<Region>> needed(workload_.tensors.size());
    AddRequirements(workload_, host.facts, region, inside, loops_, needed);
    for (auto stage = workload_.stages.rbegin(); stage != workload_.stages.rend(); ++stage) {
      std::optional<Region>& all = needed[stage->results[0]];
      for (const int result : std::span(stage->results).subspan(1)) {
        if (needed[result]) all = all ? Hull(*all, *needed[result], loops_) : needed[result];
      }
      if (!all) continue;
      for (int axis = stage->rank; axis < stage->axis_count(); ++axis) {
        all->push_back({0, stage->extents[axis]});
      }
      const StageFacts& facts = facts_.at(stage->results[0]);
      AddRequirements(workload_, facts,
                      facts.padding ? Interior(*facts.padding, *all, loops_)
                                    : WithoutMaskedSteps(facts, *all, loops_),
                      inside, loops_, needed);
    }

    std::vector<loop::StatementPtr> statements;
    for (const Stage& stage : workload_.stages) {
      const std::optional<Region>& all = needed[stage.results[0]];
      if (!is_guest(stage) || !all) continue;
      for (const int result : stage.results) {
        storage_.Allocate(result, {all->begin(), all->begin() + stage.rank},
                          position + 1 >= host.schedule.TileStart(), loops_);
      }
      statements.push_back(Produce(stage.results[0], *all));
    }
    return loop::MakeBlock(statements);
  }

  // Fills `region` except for `interior`, as two slabs for each axis.
  loop::StatementPtr FillBorder(const Nest& nest, const Region& region, const Region& interior) {
    const Padding& padding = *nest.facts.padding;
    const int last = static_cast<int>(region.size()) - 1;
    std::vector<Loop> loops;
    for (int axis = 0; axis <= last; ++axis) loops.push_back({.axis = axis});
    if (const std::vector<Loop>& own = nest.schedule.loops;
        own.back().kind == loop::LoopKind::kVectorized) {
      // As wide as the stage's own vectors.
      for (const Loop& loop : std::span(own).first(own.size() - 1)) {
        if (loop.axis == own.back().axis) loops.back().step = loop.step;
      }
      if (loops.back().step > 1)
        loops.push_back({.axis = last, .kind = loop::LoopKind::kVectorized});
    }
    std::vector<loop::StatementPtr> slabs;
    Region slab = region;
    for (int axis = 0; axis <= last; ++axis) {
      const Expr& extent = nest.facts.stage->extents[axis];
      for (const auto& [low, high] :
           {std::pair<Expr, Expr>(0, padding.low[axis]), {padding.high[axis], extent}}) {
        if (low == high) continue;
        slab[axis] = loops_.Intersect(region[axis], low, high);
        slabs.push_back(loops_.Nest(loops, slab, [&](const Region& element) {
          return StoreAt(nest.name, Corner(element), padding.fill);
        }));
      }
      slab[axis] = interior[axis];
    }
    return loop::MakeBlock(slabs);
  }

  const Workload& workload_;
  const Schedule& schedule_;
  Storage& storage_;
  std::map<int, StageFacts> facts_;
  LoopBuilder loops_;
  // At the current point: conditions on indices, and the offsets of reads.
  absl::flat_hash_map<Expr, Expr> flattened_;
  std::map<int, DType> prefetched_;  // By buffer, in the current phase.
};

Expr CountTasks(const loop::Statement& body) {
  const auto* loop = body.As<loop::For>();
  if (loop == nullptr || loop->kind != loop::LoopKind::kParallel) return 1;
  return loop->count * CountTasks(*loop->body);
}

}  // namespace

absl::StatusOr<LoweredWorkload> Lower(const Workload& workload, const Trace& trace) {
  if (workload.HasRoutine()) return LowerRoutines(workload, trace);
  if (IsGpuTrace(trace)) return LowerForGpu(workload, trace);
  Schedule schedule(workload);
  for (const Step& step : trace.steps) schedule.Replay(step);
  HONE_RETURN_IF_ERROR(schedule.Validate());

  SplitWorkload split = SplitOffConstants(schedule.workload());
  const Workload& running = split.running;
  LoweredWorkload lowered{.prepare = std::move(split.preparing)};

  std::vector<int> shared;
  for (const Stage& stage : running.stages) {
    if (schedule.of(stage.results[0]).place) continue;
    for (const int result : stage.results) {
      if (running.tensors[result].role == TensorRole::kTemporary) shared.push_back(result);
    }
  }
  Storage storage(running, split.prepared, shared, lowered.kernel);
  Lowerer lowerer(running, schedule, storage);
  for (const Stage& stage : running.stages) {
    if (schedule.of(stage.results[0]).place) continue;
    HONE_ASSIGN_OR_RETURN(const loop::StatementPtr body, lowerer.LowerPhase(stage));
    if (body != nullptr) lowered.kernel.phases.push_back({CountTasks(*body), body});
  }
  return lowered;
}

absl::StatusOr<LoweredWorkload> Lower(const Workload& workload, const Trace& trace,
                                      const Target& target) {
  if (IsGpuTrace(trace) != target.gpu.has_value()) {
    return InvalidError("the schedule is for ", target.gpu ? "a CPU" : "a GPU");
  }
  HONE_ASSIGN_OR_RETURN(LoweredWorkload lowered, Lower(workload, trace));
  if (target.gpu) HONE_RETURN_IF_ERROR(loop::CheckLimits(lowered.kernel, *target.gpu));
  return lowered;
}

}  // namespace hone::schedule
