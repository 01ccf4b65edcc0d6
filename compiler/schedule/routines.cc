#include "compiler/schedule/routines.h"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "compiler/loop/statement.h"
#include "compiler/schedule/gpu/lower_gpu.h"
#include "compiler/schedule/storage.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"
#include "compiler/tensor/size.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

// A few microseconds of work, which is worth handing to another core.
constexpr int64_t kStepsInATask = 8192;
constexpr int64_t kThreadsInABlock = 32;
constexpr int64_t kWidest = 64;

// A stage beside a routine only converts or copies, so a task for each row will do.
void MakeRoutine(Stage& stage, DType type) {
  using enum RoutineStep::Kind;
  std::vector<Expr> element(stage.rank, Variable(1));
  Expr rows = 1;
  for (int axis = stage.rank - 2; axis >= 0; --axis) {
    element[axis] = FloorMod(FloorDiv(Variable(0), rows), stage.extents[axis]);
    rows = rows * stage.extents[axis];
  }
  const Expr length = stage.rank == 0 ? 1 : stage.extents.back();
  stage.values = {rows, length, length, Read(stage.results[0], type, element),
                  Substitute(stage.values[0], kAxis, element)};
  stage.steps = {{kTasks, 0, {{kLanes, 2, {{kWrite, 3}}}}}};
}

// A GPU's thread has no scratch, so each takes its row of a larger tensor.
void GiveEachTaskARow(Stage& routine, int id, Tensor& tensor) {
  Expr tasks = 0;
  for (const RoutineStep& step : routine.steps) tasks = Max(tasks, routine.values[step.first]);
  tensor.shape.insert(tensor.shape.begin(), tasks);
  ReplaceReads(routine, id, [&](const Expr& read) {
    std::vector<Expr> indices = read.operands();
    indices.insert(indices.begin(), Variable(0));
    return Read(id, read.type(), std::move(indices));
  });
}

class RoutineLowerer {
 public:
  RoutineLowerer(const Stage& routine, Storage& storage, int64_t lanes)
      : routine_(routine), storage_(storage), lanes_(lanes) {}

  // The tasks go in groups: one for each of a CPU's tasks, or for each block of a GPU's threads.
  loop::Phase LowerTasks(const RoutineStep& tasks, int64_t threads) {
    const Size count = Size::Of(routine_.values[tasks.first]);
    const Size steps = Size::Of(routine_.values[tasks.first + 1]);
    const Size group = threads > 0 ? threads : CeilDiv(Size(kStepsInATask), Max(steps, 1));
    const Size groups = CeilDiv(count, group);
    const Expr task = Variable(0) * Expr(group) + Variable(1);
    depth_ = 2;
    loop::StatementPtr body = LowerBody(tasks, task);
    body = threads > 0
               ? loop::MakeFor(Variable(1), threads, loop::LoopKind::kThread,
                               loop::MakeIf(Less(task, count), body))
               : loop::MakeFor(Variable(1), Min(Expr(count) - Variable(0) * Expr(group), group),
                               loop::LoopKind::kSerial, body);
    return {groups, loop::MakeFor(Variable(0), groups, loop::LoopKind::kParallel, body), threads};
  }

 private:
  // For each buffer that a loop over lanes accumulates in, the vector that stands in for it.
  using Partials = std::map<int, int>;

  // `guard` holds where the expression is needed.
  Expr Flatten(const Expr& expr, const Expr& guard = BoolConstant(true)) const {
    if (expr.Is(kVariable)) return indices_[expr.id()];
    if (expr.operands().empty() && !expr.Is(kRead)) return expr;
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) {
      const bool is_choice = expr.Is(kSelect) && !operands.empty();
      operands.push_back(Flatten(
          operand,
          is_choice ? And(guard, operands.size() == 1 ? operands[0] : Not(operands[0])) : guard));
    }
    if (!expr.Is(kRead)) return expr.WithOperands(std::move(operands));
    const BufferView& view = storage_.view(expr.id());
    return loop::Load(view.buffer, expr.type(), Simplifier().Simplify(view.Offset(operands)),
                      operands.empty() ? BoolConstant(true) : guard);
  }
  Expr Operand(const RoutineStep& step, int number = 0) const {
    return Flatten(routine_.values[step.first + number]);
  }

  loop::StatementPtr LowerBody(const RoutineStep& step, const Expr& index = {}) {
    if (index.defined()) indices_.push_back(index);
    std::vector<loop::StatementPtr> statements;
    for (const RoutineStep& inner : step.body) statements.push_back(LowerStep(inner));
    if (index.defined()) indices_.pop_back();
    return loop::MakeBlock(statements);
  }

  loop::StatementPtr Loop(const Expr& count, loop::LoopKind kind,
                          absl::FunctionRef<loop::StatementPtr(const Expr&)> body) {
    const Expr variable = Variable(depth_++);
    loop::StatementPtr statement = loop::MakeFor(variable, count, kind, body(variable));
    --depth_;
    return statement;
  }

  loop::StatementPtr LowerStep(const RoutineStep& step) {
    using enum RoutineStep::Kind;
    const Expr first = Operand(step);
    if (step.kind == kWrite) return loop::MakeStore(first.id(), first[0], Operand(step, 1));
    if (!step.Counts()) return loop::MakeIf(first, LowerBody(step), step.kind == kWhile);
    if (step.kind == kLanes && lanes_ > 1 && WritesVectors(step)) return LowerLanes(step, first);
    return Loop(first, loop::LoopKind::kSerial, [&](const Expr& i) { return LowerBody(step, i); });
  }

  // Scattering a vector's lanes is slower than never having put them together.
  bool WritesVectors(const RoutineStep& step) {
    indices_.push_back(Variable(depth_));
    const bool is_dense = std::ranges::all_of(step.body, [&](const RoutineStep& write) {
      return IsTotal(write) || StrideAlong(Operand(write)[0], indices_.back()) == 1;
    });
    indices_.pop_back();
    return is_dense;
  }
  bool IsTotal(const RoutineStep& write) const {
    const Expr& element = routine_.values[write.first];
    const Expr& value = routine_.values[write.first + 1];
    return element.operands().empty() && value.operands().size() == 2 && value[0] == element;
  }

  loop::StatementPtr LowerVector(const RoutineStep& step, const Expr& start, int64_t width,
                                 const Partials& partials) {
    return Loop(width, width > 1 ? loop::LoopKind::kVectorized : loop::LoopKind::kUnrolled,
                [&](const Expr& lane) {
                  indices_.push_back(start + lane);
                  std::vector<loop::StatementPtr> stores;
                  for (const RoutineStep& write : step.body) {
                    const auto partial = partials.find(Operand(write).id());
                    const Expr value = Operand(write, 1);
                    stores.push_back(
                        partial == partials.end() || width != lanes_
                            ? LowerStep(write)
                            : loop::MakeStore(partial->second, lane,
                                              value.WithOperands(
                                                  {loop::Load(partial->second, value.type(), lane),
                                                   value[1]})));
                  }
                  indices_.pop_back();
                  return loop::MakeBlock(stores);
                });
  }

  // Whole vectors, then short ones unless there are totals, then single elements.
  loop::StatementPtr LowerLanes(const RoutineStep& step, const Expr& given) {
    const Expr count = Max(given, 0);
    Partials partials;
    std::vector<loop::StatementPtr> statements;
    std::vector<loop::StatementPtr> totals;
    const Expr all = loop::Ramp(0, 1, static_cast<int>(lanes_));
    for (const RoutineStep& write : step.body) {
      if (!IsTotal(write)) continue;
      const Expr total = Operand(write);
      const ExprKind combine = routine_.values[write.first + 1].kind();
      const int vector = partials[total.id()] = storage_.AllocateRegisters(total.type(), lanes_);
      statements.push_back(Loop(lanes_, loop::LoopKind::kVectorized, [&](const Expr& lane) {
        return loop::MakeStore(vector, lane, IdentityOf(combine, total.type()));
      }));
      totals.push_back(loop::MakeStore(
          total.id(), total[0],
          Binary(combine, total,
                 loop::ReduceLanes(combine, loop::Load(vector, total.type(), all)))));
    }
    constexpr int64_t kShort = 4;
    std::vector<int64_t> widths = {lanes_, 1};
    if (partials.empty() && lanes_ > kShort) widths = {lanes_, kShort, 1};
    Expr done = 0;
    for (const int64_t width : widths) {
      const Expr end = FloorDiv(count, width) * width;
      statements.push_back(Loop(
          Simplifier().Simplify(FloorDiv(end - done, width)), loop::LoopKind::kSerial,
          [&](const Expr& i) { return LowerVector(step, done + i * width, width, partials); }));
      done = end;
    }
    statements.insert(statements.end(), totals.begin(), totals.end());
    return loop::MakeBlock(statements);
  }

  const Stage& routine_;
  Storage& storage_;
  int64_t lanes_;
  std::vector<Expr> indices_;  // For the routine's variables.
  int depth_ = 0;              // Of the kernel's.
};

}  // namespace

Trace ScheduleRoutines(const Target& target) {
  if (target.gpu) return {.steps = {{"launch", {kThreadsInABlock}}}};
  return {.steps = {{"lanes", {target.vector_bytes / 4}}}};
}

absl::StatusOr<LoweredWorkload> LowerRoutines(Workload workload, const Trace& trace) {
  const bool on_gpu = IsGpuTrace(trace);
  const Step step = trace.steps.empty() ? Step{"lanes", {1}} : trace.steps[0];
  const int64_t width = step.arguments.size() == 1 ? step.arguments[0] : 0;
  if (trace.steps.size() > 1 || (!on_gpu && step.primitive != "lanes") || width > kWidest ||
      width < 1 || !std::has_single_bit(static_cast<uint64_t>(width))) {
    return InvalidError("the schedule is not for a routine");
  }
  std::vector<int> shared;
  std::vector<int> privates;
  for (Stage& stage : workload.stages) {
    if (stage.IsReduction()) return BugError("a reduction shares a workload with a routine");
    if (!stage.IsRoutine()) MakeRoutine(stage, workload.tensors[stage.results[0]].type);
    for (int k = 0; const int id : stage.results) {
      Tensor& tensor = workload.tensors[id];
      const bool is_private = std::ssize(stage.results) - k++ <= stage.private_count;
      const bool needs_rows = is_private && on_gpu && !tensor.shape.empty();
      if (needs_rows) GiveEachTaskARow(stage, id, tensor);
      if (tensor.role == TensorRole::kTemporary)
        (is_private && !needs_rows ? privates : shared).push_back(id);
    }
  }
  LoweredWorkload lowered;
  Storage storage(workload, {}, shared, lowered.kernel);
  for (const int id : privates) storage.AllocateWhole(id);
  for (const Stage& stage : workload.stages) {
    RoutineLowerer lowerer(stage, storage, on_gpu ? 1 : width);
    for (const RoutineStep& tasks : stage.steps) {
      loop::Phase phase = lowerer.LowerTasks(tasks, on_gpu ? width : 0);
      if (phase.body != nullptr) lowered.kernel.phases.push_back(std::move(phase));
    }
  }
  return lowered;
}

}  // namespace hone::schedule
