#include "compiler/loop/expand.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/loop/statement.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"

namespace hone::loop {
namespace {

using enum ExprKind;

// Simplifies, then drops the masks that have become constant and the selects that repeat a mask.
Expr Tidy(const Expr& expr, const Simplifier& simplifier) {
  return Rewrite(simplifier.Simplify(expr), [](const Expr& node) {
    const auto is_masked = [](const Expr& e) { return e.Is(kLoad) && e.operands().size() == 2; };
    if (is_masked(node)) return Load(node.id(), node.type(), node[0], node[1]);
    const bool repeats_mask = node.Is(kSelect) && is_masked(node[1]) && node[1][1] == node[0] &&
                              node[2] == IntConstant(node.type(), 0);
    return repeats_mask ? node[1] : node;
  });
}

class Vectorizer {
 public:
  Vectorizer(const For& loop, const Simplifier& simplifier)
      : variable_(loop.variable),
        lanes_(static_cast<int>(loop.count.int_value())),
        simplifier_(simplifier) {}

  StatementPtr Vectorize(const StatementPtr& statement) const {
    const auto* store = statement->As<Store>();
    if (store == nullptr) {
      return MapChildren(statement, [&](const StatementPtr& child) { return Vectorize(child); });
    }
    const std::optional<Expr> ramp = AsRamp(store->offset);
    return MakeStore(store->buffer, ramp ? *ramp : LaneByLane(store->offset),
                     Broadcast(Widen(store->value), lanes_), store->may_be_late);
  }

 private:
  // What is the same in every lane stays a scalar.
  Expr Widen(const Expr& expr) const {
    if (!Contains(expr, variable_)) return expr;
    if (expr.Is(kWordAt)) return LaneByLane(expr);
    if (expr.Is(kLoad)) {
      if (StrideAlong(expr[0], variable_) != 1) return LaneByLane(expr);
      return Load(expr.id(), expr.type(), *AsRamp(expr[0]),
                  expr.operands().size() == 2 ? Widen(expr[1]) : BoolConstant(true));
    }
    if (expr.type() == kIndexType) {
      if (const std::optional<Expr> ramp = AsRamp(expr)) return *ramp;
    }
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) {
      const bool may_stay_scalar = expr.Is(kSelect) && operands.empty();
      operands.push_back(may_stay_scalar ? Widen(operand) : Broadcast(Widen(operand), lanes_));
    }
    return Expr::Make(expr.kind(), expr.type(), lanes_, expr.int_value(), std::move(operands));
  }

  std::optional<Expr> AsRamp(const Expr& index) const {
    const std::optional<int64_t> stride = StrideAlong(index, variable_);
    if (!stride) return std::nullopt;
    LinearForm base = LinearForm::Of(index);
    base.Add(variable_, -*stride);
    return Ramp(base.ToExpr(), *stride, lanes_);
  }

  Expr LaneByLane(const Expr& expr) const {
    Simplifier simplifier = simplifier_;
    std::vector<Expr> lanes;
    for (int lane = 0; lane < lanes_; ++lane) {
      simplifier.Bind(variable_, lane);
      lanes.push_back(Tidy(expr, simplifier));
    }
    return Expr::Make(kLanes, expr.type(), lanes_, 0, std::move(lanes));
  }

  Expr variable_;
  int lanes_;
  const Simplifier& simplifier_;
};

StatementPtr ExpandStatement(const StatementPtr& statement, Simplifier& simplifier) {
  const auto expand = [&](const StatementPtr& child) { return ExpandStatement(child, simplifier); };
  if (const auto* store = statement->As<Store>()) {
    return MakeStore(store->buffer, Tidy(store->offset, simplifier), Tidy(store->value, simplifier),
                     store->may_be_late);
  }
  if (const auto* tiles = statement->As<TileInstruction>()) {
    TileInstruction bound = *tiles;
    bound.offset = simplifier.Simplify(bound.offset);
    return MakeTileInstruction(bound);
  }
  if (const auto* prefetch = statement->As<Prefetch>()) {
    return MakePrefetch(prefetch->buffer, simplifier.Simplify(prefetch->offset));
  }
  if (const auto* branch = statement->As<If>()) {
    return MakeIf(simplifier.Simplify(branch->condition), expand(branch->body), branch->repeats);
  }
  const auto* loop = statement->As<For>();
  if (loop == nullptr) return MapChildren(statement, expand);

  if (loop->kind == LoopKind::kUnrolled) {
    std::vector<StatementPtr> copies;
    for (int64_t i = 0; i < loop->count.int_value(); ++i) {
      simplifier.Bind(loop->variable, i);
      copies.push_back(expand(loop->body));
    }
    return MakeBlock(copies);
  }
  const Expr count = simplifier.Simplify(loop->count);
  simplifier.Assume(loop->variable, count);
  const StatementPtr body = expand(loop->body);
  if (loop->kind == LoopKind::kVectorized) return Vectorizer(*loop, simplifier).Vectorize(body);
  return MakeFor(loop->variable, count, loop->kind, body);
}

StatementPtr Choose(const StatementPtr& statement, const Target& target) {
  if (const auto* either = statement->As<Either>())
    return target.HasAny(RowOf(either->form).providers) ? either->in_tiles : either->plain;
  return MapChildren(statement, [&](const StatementPtr& child) { return Choose(child, target); });
}

}  // namespace

Kernel ChooseInstructions(Kernel kernel, const Target& target) {
  for (Phase& phase : kernel.phases) phase.body = Choose(phase.body, target);
  return kernel;
}

Kernel Expand(Kernel kernel) {
  for (Phase& phase : kernel.phases) {
    Simplifier simplifier;
    phase.body = ExpandStatement(phase.body, simplifier);
  }
  return kernel;
}

}  // namespace hone::loop
