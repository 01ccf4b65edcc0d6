#include "compiler/schedule/pack.h"

#include <algorithm>
#include <utility>

#include "compiler/tensor/builder.h"
#include "compiler/tensor/edit.h"

namespace hone {

std::vector<Expr> Factors(const Stage& stage) {
  const std::optional<SimpleReduction> reduction = MatchSimpleReduction(stage);
  if (!reduction) return {};
  return reduction->term.Is(ExprKind::kMul) ? reduction->term.operands()
                                            : std::vector{reduction->term};
}

int PackFactor(Workload& workload, int stage, int factor, int axis, int64_t width) {
  const Stage reduction = workload.stages[stage];
  std::vector<Expr> factors = Factors(reduction);

  std::vector<Expr> shape;
  Indices indices;                                    // Of the packed tensor, in the reduction.
  std::vector<Expr> axes(reduction.axis_count(), 0);  // Of the reduction, in the packing stage.
  const auto add_dimension = [&](const Expr& extent, const Expr& index) {
    shape.push_back(extent);
    indices.push_back(index);
    return Axis(static_cast<int>(shape.size()) - 1);
  };
  const auto add_axes = [&](int from, int to) {
    for (int a = from; a < to; ++a) {
      if (a == axis || !Contains(factors[factor], Axis(a))) continue;
      axes[a] = add_dimension(reduction.extents[a], Axis(a));
    }
  };
  const Expr& extent = reduction.extents[axis];
  add_axes(0, reduction.rank);
  const Expr panel = add_dimension(CeilDiv(extent, width), FloorDiv(Axis(axis), width));
  add_axes(reduction.rank, reduction.axis_count());
  axes[axis] = panel * width + add_dimension(width, FloorMod(Axis(axis), width));

  WorkloadBuilder builder(std::move(workload));
  const TensorRef packed = builder.Compute(shape, [&](const Indices&) {
    return Select(Less(axes[axis], extent), Substitute(factors[factor], ExprKind::kAxis, axes), 0);
  });
  workload = std::move(builder).Finish();
  SimplifyStage(workload.stages.back());

  factors[factor] = packed(indices);
  Stage& reader = workload.stages[stage];
  reader.values[0] = reader.values[0].WithOperands(
      {reader.values[0][0], factors.size() == 2 ? factors[0] * factors[1] : factors[0]});
  SimplifyStage(reader);
  std::rotate(workload.stages.begin() + stage, workload.stages.end() - 1, workload.stages.end());
  return packed.id;
}

}  // namespace hone
