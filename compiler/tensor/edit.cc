#include "compiler/tensor/edit.h"

#include <algorithm>
#include <utility>

#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"

namespace hone {

using enum ExprKind;

void SimplifyStage(Stage& stage) {
  const Simplifier simplifier(stage);
  for (Expr& value : stage.values) value = simplifier.Simplify(value);
}

void ReplaceReads(Stage& stage, int tensor, absl::FunctionRef<Expr(const Expr&)> replace) {
  for (Expr& value : stage.values) {
    value = Rewrite(value, [&](const Expr& node) {
      return node.Is(kRead) && node.id() == tensor ? replace(node) : node;
    });
  }
}

void InlineStage(Workload& workload, int stage) {
  const Stage& producer = workload.stages[stage];
  for (const int consumer : workload.Consumers(stage)) {
    ReplaceReads(workload.stages[consumer], producer.results[0], [&](const Expr& read) {
      return Substitute(producer.values[0], kAxis, read.operands());
    });
    SimplifyStage(workload.stages[consumer]);
  }
}

void ReplaceReduction(Workload& workload, int stage, size_t first_added, const Expr& value) {
  Stage& result = workload.stages[stage];
  result.extents.resize(result.rank);
  result.initial.clear();
  result.values = {value};
  std::rotate(workload.stages.begin() + stage, workload.stages.begin() + first_added,
              workload.stages.end());
  for (Stage& each : workload.stages) SimplifyStage(each);
}

void MergeIntoNextBorder(Workload& workload, int tensor) {
  const int border = workload.Producer(tensor);
  if (border >= 0 && MatchPadding(workload.stages[border]) &&
      workload.tensors[tensor].role == TensorRole::kTemporary &&
      workload.Consumers(border).size() == 1) {
    InlineStage(workload, border);
    workload.stages.erase(workload.stages.begin() + border);
  }
}

std::vector<bool> LiveStages(const Workload& workload) {
  std::vector<bool> needed(workload.tensors.size());
  for (const int output : workload.Outputs()) needed[output] = true;
  std::vector<bool> live(workload.stages.size());
  for (size_t s = live.size(); s-- > 0;) {
    const Stage& stage = workload.stages[s];
    live[s] = std::ranges::any_of(stage.results, [&](int result) { return needed[result]; });
    if (!live[s]) continue;
    for (const Expr& read : ReadsOf(stage)) needed[read.id()] = true;
  }
  return live;
}

void RemoveDeadStages(Workload& workload) {
  const std::vector<bool> live = LiveStages(workload);
  Workload kept{.symbol_count = workload.symbol_count};
  std::vector<int> new_ids(workload.tensors.size(), -1);
  const auto keep_tensor = [&](int id) {
    new_ids[id] = static_cast<int>(kept.tensors.size());
    kept.tensors.push_back(workload.tensors[id]);
  };
  for (const int input : workload.Inputs()) keep_tensor(input);
  for (size_t s = 0; s < live.size(); ++s) {
    if (!live[s]) continue;
    kept.stages.push_back(workload.stages[s]);
    for (const int result : workload.stages[s].results) {
      if (workload.tensors[result].role == TensorRole::kTemporary) keep_tensor(result);
    }
  }
  for (const int output : workload.Outputs()) keep_tensor(output);

  for (Stage& stage : kept.stages) {
    for (int& result : stage.results) result = new_ids[result];
    for (Expr& value : stage.values) {
      value = Rewrite(value, [&](const Expr& node) {
        return node.Is(kRead) ? Read(new_ids[node.id()], node.type(), node.operands()) : node;
      });
    }
  }
  workload = std::move(kept);
}

std::optional<Padding> MatchPadding(const Stage& stage) {
  const Expr& value = stage.values[0];
  if (stage.IsReduction() || !value.Is(kSelect) || !(value[2].Is(kFloat) || value[2].Is(kInt))) {
    return std::nullopt;
  }
  Padding padding{std::vector<Expr>(stage.rank, 0), stage.extents, value[1], value[2]};
  const Simplifier simplifier;
  for (const Expr& bound : Conjuncts(value[0])) {
    if ((!bound.Is(kLess) && !bound.Is(kLessEqual)) || bound[0].type() != kIndexType) {
      return std::nullopt;
    }
    // The bound is `slack >= 0`, and must hold one axis, plus or minus, among constants.
    LinearForm slack = LinearForm::Of(bound[1] - bound[0] - (bound.Is(kLess) ? 1 : 0));
    const auto* term =
        std::ranges::find_if(slack.terms, [](const auto& t) { return t.atom.Is(kAxis); });
    if (term == slack.terms.end() || std::abs(term->coefficient) != 1) return std::nullopt;
    const auto [axis, sign] = *term;
    slack.Add(axis, -sign);
    const Expr rest = slack.ToExpr();
    if (Contains(rest, [](const Expr& e) { return e.Is(kAxis) || e.Is(kRead); })) {
      return std::nullopt;
    }
    Expr& edge = (sign > 0 ? padding.low : padding.high)[axis.id()];
    edge = simplifier.Simplify(sign > 0 ? Max(edge, -rest) : Min(edge, rest + 1));
  }
  return padding;
}

}  // namespace hone
