#include "compiler/schedule/gpu/split_reduction.h"

#include <utility>
#include <vector>

#include "compiler/schedule/gpu/job.h"
#include "compiler/tensor/edit.h"

namespace hone::schedule {

bool CanSplitReduction(const Stage& stage, int64_t parts) {
  const int64_t steps = CountElements(Job{.stage = stage}.ReducedShape()).AsInt().value_or(0);
  return MatchSimpleReduction(stage) && parts > 0 && steps > 0 && steps % parts == 0;
}

void SplitReduction(Workload& workload, int stage, int64_t parts) {
  Stage& whole = workload.stages[stage];
  const auto [combine, term] = *MatchSimpleReduction(whole);
  const DType type = term.type();
  const int64_t steps = CountElements(Job{.stage = whole}.ReducedShape()).int_value() / parts;
  const int shift = parts > 1 ? 1 : 0;

  Stage partial = whole;
  partial.extents.resize(whole.rank);
  if (parts > 1) partial.extents.insert(partial.extents.begin(), parts);
  partial.rank += shift;
  partial.extents.emplace_back(steps);
  std::vector<Expr> axes(whole.axis_count());
  Expr step = parts > 1 ? Axis(0) * steps + Axis(partial.rank) : Axis(partial.rank);
  for (int axis = whole.axis_count() - 1; axis >= whole.rank; --axis) {
    axes[axis] = FloorMod(step, whole.extents[axis]);
    step = FloorDiv(step, whole.extents[axis]);
  }
  for (int axis = 0; axis < whole.rank; ++axis) axes[axis] = Axis(axis + shift);
  partial.values = {Substitute(whole.values[0], ExprKind::kAxis, axes)};
  SimplifyStage(partial);
  if (parts == 1) {
    whole = std::move(partial);
    return;
  }

  partial.results = {static_cast<int>(workload.tensors.size())};
  partial.initial = {IdentityOf(combine, type)};
  workload.tensors.push_back(
      {.type = type, .shape = {partial.extents.begin(), partial.extents.end() - 1}});
  std::vector<Expr> element = {Axis(whole.rank)};
  for (int axis = 0; axis < whole.rank; ++axis) element.push_back(Axis(axis));
  whole.extents.resize(whole.rank);
  whole.extents.emplace_back(parts);
  whole.values = {Binary(combine, Accumulator(0, type), Read(partial.results[0], type, element))};
  workload.stages.insert(workload.stages.begin() + stage, std::move(partial));
}

}  // namespace hone::schedule
