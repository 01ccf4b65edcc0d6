#include "compiler/tensor/routine.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone {
namespace {

using StepKind = RoutineStep::Kind;

bool IsWellFormed(const Stage& routine, const RoutineStep& step, int depth) {
  if (step.first + OperandCountOf(step.kind) > std::ssize(routine.values) ||
      (step.kind == StepKind::kTasks) != (depth == 0)) {
    return false;
  }
  const auto operands = std::span(routine.values).subspan(step.first, OperandCountOf(step.kind));
  const auto is_stray = [&](const Expr& e) {
    return e.Is(ExprKind::kVariable) ? e.id() >= depth : e.Is(ExprKind::kRead) && depth == 0;
  };
  if (std::ranges::any_of(operands, [&](const Expr& e) { return Contains(e, is_stray); }))
    return false;
  if (step.kind == StepKind::kWrite) {
    return operands[0].Is(ExprKind::kRead) && operands[0].type() == operands[1].type() &&
           std::ranges::count(routine.results, operands[0].id()) != 0 && step.body.empty();
  }
  return operands[0].type() == (step.Counts() ? kIndexType : DType::kBool) &&
         std::ranges::all_of(step.body, [&](const RoutineStep& inner) {
           return (step.kind != StepKind::kLanes || inner.kind == StepKind::kWrite) &&
                  IsWellFormed(routine, inner, depth + (step.Counts() ? 1 : 0));
         });
}

void AppendSteps(const Stage& routine, std::span<const RoutineStep> steps, size_t depth,
                 std::string& text) {
  for (const RoutineStep& step : steps) {
    const auto first = routine.values.begin() + step.first;
    absl::StrAppend(&text, "\n", std::string(2 * depth, ' '),
                    kStepNames[static_cast<size_t>(step.kind)], " ",
                    ToString({first, first + OperandCountOf(step.kind)}));
    AppendSteps(routine, step.body, depth + 1, text);
  }
}

}  // namespace

TensorRef RoutineWriter::Shared(DType type, std::vector<Expr> shape) {
  TensorRef tensor = builder_.AddTensor(TensorRole::kTemporary, type, std::move(shape));
  stage_.results.push_back(tensor.id);
  return tensor;
}

TensorRef RoutineWriter::Private(DType type, std::vector<Expr> shape) {
  TensorRef tensor = builder_.AddTensor(TensorRole::kTemporary, type, std::move(shape));
  privates_.push_back(tensor.id);
  return tensor;
}

Expr RoutineWriter::Local(const Expr& value) {
  Expr local = Private(value.type(), {})({});
  Set(local, value);
  return local;
}

void RoutineWriter::Tasks(const Expr& count, const Expr& steps_in_each, CountedBody body) {
  Count(StepKind::kTasks, {count, steps_in_each}, body);
}

void RoutineWriter::Set(const Expr& element, const Expr& value) {
  const bool adapts = value.Is(ExprKind::kInt) && value.type() == kIndexType;
  Add(StepKind::kWrite, {element, adapts ? IntConstant(element.type(), value.int_value()) : value},
      [] {});
}

void RoutineWriter::Count(StepKind kind, const std::vector<Expr>& operands, CountedBody body) {
  const Expr index = Variable(depth_++);
  Add(kind, operands, [&] { body(index); });
  --depth_;
}

void RoutineWriter::Add(StepKind kind, const std::vector<Expr>& operands, Body body) {
  RoutineStep step{kind, static_cast<int>(stage_.values.size())};
  stage_.values.insert(stage_.values.end(), operands.begin(), operands.end());
  std::swap(step.body, stage_.steps);
  body();
  std::swap(step.body, stage_.steps);
  stage_.steps.push_back(std::move(step));
}

void RoutineWriter::Finish() {
  stage_.results.insert(stage_.results.end(), privates_.begin(), privates_.end());
  stage_.private_count = static_cast<int>(privates_.size());
  builder_.workload_.stages.push_back(std::move(stage_));
}

absl::Status VerifyRoutine(const Stage& routine) {
  const auto is_well_formed = [&](const RoutineStep& s) { return IsWellFormed(routine, s, 0); };
  if (routine.private_count < std::ssize(routine.results) && routine.extents.empty() &&
      std::ranges::all_of(routine.steps, is_well_formed)) {
    return absl::OkStatus();
  }
  return BugError("its steps are ill-formed");
}

std::string PrintSteps(const Stage& routine) {
  std::string text;
  AppendSteps(routine, routine.steps, 1, text);
  return text;
}

double CountSteps(const Stage& routine, std::span<const int64_t> symbols) {
  double steps = 0;
  for (const RoutineStep& tasks : routine.steps) {
    steps += static_cast<double>(EvaluateExtent(routine.values[tasks.first], symbols)) *
             static_cast<double>(EvaluateExtent(routine.values[tasks.first + 1], symbols));
  }
  return steps;
}

}  // namespace hone
