#include "compiler/schedule/rewrites/split_sum.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/rewrites/pack.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/size.h"

namespace hone::schedule {
namespace {

constexpr int64_t kMostParts = 1024;
constexpr int64_t kWholeVectors = 16;  // A part of the last axis should start at one.

bool Divides(int64_t parts, const Expr& extent) {
  return extent.AsInt() > 0 && extent.int_value() % parts == 0;
}

}  // namespace

bool CanSplitSum(const Stage& stage, int64_t parts) {
  return parts > 1 && parts <= kMostParts && stage.axis_count() > stage.rank &&
         MatchSimpleReduction(stage) &&
         (Factors(stage).size() == 1 || Divides(parts, stage.extents[stage.rank]));
}

void ApplySplitSum(Workload& workload, int stage, int parts) {
  const Stage whole = workload.stages[stage];
  const auto [combine, term] = *MatchSimpleReduction(whole);
  const Expr& extent = whole.extents[whole.rank];
  const bool is_even = Divides(parts, extent);
  const int64_t grain = is_even || whole.axis_count() > whole.rank + 1 ? 1 : kWholeVectors;

  Indices shape(whole.extents.begin(), whole.extents.begin() + whole.rank);
  shape.insert(shape.begin(), parts);
  Indices over(whole.extents.begin() + whole.rank, whole.extents.end());
  over[0] = CeilDiv(Size::Of(extent), parts * grain) * grain;
  WorkloadBuilder builder(std::move(workload));
  const TensorRef partial =
      builder.Reduce(combine, shape, over, [&](const Indices& i, const Indices& r) {
        Indices axes(i.begin() + 1, i.end());
        axes.insert(axes.end(), r.begin(), r.end());
        const Expr step = axes[whole.rank] = i[0] * over[0] + r[0];
        const Expr value = Substitute(term, ExprKind::kAxis, axes);
        return is_even ? value
                       : Select(Less(step, extent), value, IdentityOf(combine, term.type()));
      });
  workload = std::move(builder).Finish();
  SimplifyStage(workload.stages.back());

  Indices element = {Axis(whole.rank)};
  for (int axis = 0; axis < whole.rank; ++axis) element.push_back(Axis(axis));
  Stage& total = workload.stages[stage];
  total.extents.resize(whole.rank);
  total.extents.emplace_back(parts);
  total.values = {Binary(combine, Accumulator(0, term.type()), partial(element))};
  std::rotate(workload.stages.begin() + stage, workload.stages.end() - 1, workload.stages.end());
}

}  // namespace hone::schedule
