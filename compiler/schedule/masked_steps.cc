#include "compiler/schedule/masked_steps.h"

#include <optional>

#include "compiler/schedule/access.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

// The value of what is read, if a stage gives it by an expression of this kind.
Expr LookThrough(const Workload& workload, const Expr& expr, ExprKind kind) {
  const int producer = expr.Is(kRead) ? workload.Producer(expr.id()) : -1;
  if (producer < 0 || workload.stages[producer].IsReduction() ||
      !workload.stages[producer].values[0].Is(kind))
    return expr;
  return Substitute(workload.stages[producer].values[0], kAxis, expr.operands());
}

// For a condition such as `step <= axis + offset`, a step from which on it is false.
Expr LimitOfBound(const Expr& bound, const Expr& step) {
  if ((!bound.Is(kLess) && !bound.Is(kLessEqual)) || bound[0].type() != kIndexType) return {};
  LinearForm form = LinearForm::Of(bound[1] - bound[0] + (bound.Is(kLess) ? 0 : 1));
  if (form.CoefficientOf(step) != -1) return {};
  form.Add(step, 1);
  const auto is_size = [](const Expr& e) {
    return !Contains(e, [](const Expr& leaf) { return leaf.Is(kAxis) || leaf.Is(kRead); });
  };
  Expr limit = form.constant;
  bool rises = false;
  for (auto [atom, coefficient] : form.terms) {
    // The least of data and a size is at most that size.
    if (atom.Is(kMin) && coefficient > 0 && IsData(atom))
      atom = Expr(atom[is_size(atom[0]) ? 0 : 1]);
    if (!is_size(atom) && (!atom.Is(kAxis) || coefficient < 0)) return {};
    rises |= atom.Is(kAxis);
    limit = limit + atom * coefficient;
  }
  return rises ? limit : Expr();
}

Expr LimitOfScore(const Workload& workload, const Expr& term, const Expr& step) {
  const Expr score = LookThrough(workload, term, kSelect);
  if (!score.Is(kSelect) || !IsFloat(score.type()) || score[2] != Lowest(score.type())) return {};
  for (const Expr& bound : Conjuncts(score[0])) {
    if (Expr limit = LimitOfBound(bound, step); limit.defined()) return limit;
  }
  return {};
}

Expr LimitOfWeight(const Workload& workload, const Expr& term, const Expr& step) {
  const Expr weight = LookThrough(workload, term.Is(kMul) ? term[0] : term, kExp);
  if (!weight.Is(kExp) || !weight[0].Is(kSub)) return {};
  return LimitOfScore(workload, weight[0][0], step);
}

}  // namespace

Expr FindStepLimit(const Workload& workload, const Stage& stage) {
  if (stage.axis_count() != stage.rank + 1) return {};
  const std::optional<SimpleReduction> reduction = MatchSimpleReduction(stage);
  if (reduction && reduction->combine == kMax)
    return LimitOfScore(workload, reduction->term, Axis(stage.rank));
  if (reduction && reduction->combine == kAdd)
    return LimitOfWeight(workload, reduction->term, Axis(stage.rank));
  return {};
}

}  // namespace hone::schedule
