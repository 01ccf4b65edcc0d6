#include "compiler/schedule/rewrites/pack.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "compiler/tensor/builder.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/paired_term.h"

namespace hone::schedule {
namespace {

void ReplaceFactor(Stage& stage, int factor, const Expr& value) {
  const Expr step = stage.values[0];
  std::vector<Expr> operands = step[1].operands();
  const bool is_product = Factors(stage).size() == 2;
  if (is_product) operands[factor] = value;
  stage.values[0] =
      step.WithOperands({step[0], is_product ? step[1].WithOperands(operands) : value});
  SimplifyStage(stage);
}

}  // namespace

std::vector<Expr> Factors(const Stage& stage) {
  if (RowOfStep(stage.values[0]) != nullptr) return {stage.values[0][1][0], stage.values[0][1][1]};
  const std::optional<SimpleReduction> reduction = MatchSimpleReduction(stage);
  if (!reduction) return {};
  const Expr& term = reduction->term;
  if (AddsPairedTerm(stage.values[0])) return term[2].operands();
  if (term.Is(ExprKind::kMul)) return {term[0], term[1]};
  return {term};
}

bool NarrowFactors(const Stage& stage, std::vector<Expr>& factors) {
  if (stage.initial[0] == Constant(DType::kFloat32, 0)) return true;
  for (Expr& factor : factors) {
    if (!factor.Is(ExprKind::kCast) || !IsByte(factor[0].type())) return false;
    factor = Expr(factor[0]);
  }
  return stage.initial[0] == Constant(DType::kInt32, 0);
}

int PackFactor(Workload& workload, int stage, int factor, int axis, int64_t width) {
  const Stage reduction = workload.stages[stage];
  const std::vector<Expr> factors = Factors(reduction);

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

  ReplaceFactor(workload.stages[stage], factor, packed(indices));
  std::rotate(workload.stages.begin() + stage, workload.stages.end() - 1, workload.stages.end());
  return packed.id;
}

bool CanPackReads(const Expr& factor, int axis) {
  const auto moves = [&](const Expr& index) { return Contains(index, Axis(axis)); };
  const auto moves_along = [&](const Expr& node) {
    return node.Is(ExprKind::kRead) && moves(node);
  };
  return Contains(factor, moves_along) && !Contains(factor, [&](const Expr& node) {
           return moves_along(node) && (std::ranges::count_if(node.operands(), moves) != 1 ||
                                        std::ranges::count(node.operands(), Axis(axis)) != 1);
         });
}

int PackReads(Workload& workload, int stage, int factor, int axis, int64_t width) {
  const Stage reduction = workload.stages[stage];
  const Expr& extent = reduction.extents[axis];
  const auto old_stages = std::ssize(workload.stages);
  WorkloadBuilder builder(std::move(workload));
  std::map<std::pair<int, ptrdiff_t>, TensorRef> copies;  // By tensor and dimension.
  // A paired term reads each operand in several places.
  const bool is_paired = AddsPairedTerm(reduction.values[0]);
  const auto is_batch = [&](const Expr& index) {
    return is_paired && index.Is(ExprKind::kAxis) && index.id() < reduction.rank;
  };
  const Expr packed = Factors(reduction)[factor];
  const Expr value = Rewrite(is_paired ? reduction.values[0] : packed, [&](const Expr& read) {
    if (is_paired && read.id() != packed.id()) return read;
    if (!read.Is(ExprKind::kRead) || !Contains(read, Axis(axis))) return read;
    const ptrdiff_t d = std::ranges::find(read.operands(), Axis(axis)) - read.operands().begin();
    const ptrdiff_t batches = std::ranges::count_if(std::span(read.operands()).first(d), is_batch);
    const auto in_panels = [&](std::vector<Expr> items, const Expr& panel, const Expr& lane) {
      items.erase(items.begin() + d);
      items.insert(items.begin() + batches, panel);
      items.push_back(lane);
      return items;
    };
    TensorRef& copy = copies[{read.id(), d}];
    if (copy.id < 0) {
      const std::vector<Expr> shape = builder.workload().tensors[read.id()].shape;
      copy =
          builder.Compute(in_panels(shape, CeilDiv(extent, width), width), [&](const Indices& i) {
            Indices source(i.begin(), i.end() - 1);
            source.erase(source.begin() + batches);
            const Expr place = *source.insert(source.begin() + d, i[batches] * width + i.back());
            return Select(Less(place, extent), Read(read.id(), read.type(), source), 0);
          });
    }
    return copy(
        in_panels(read.operands(), FloorDiv(Axis(axis), width), FloorMod(Axis(axis), width)));
  });
  workload = std::move(builder).Finish();
  for (Stage& added : std::span(workload.stages).subspan(old_stages)) SimplifyStage(added);
  if (is_paired) {
    workload.stages[stage].values[0] = value;
    SimplifyStage(workload.stages[stage]);
  } else {
    ReplaceFactor(workload.stages[stage], factor, value);
  }
  std::rotate(workload.stages.begin() + stage, workload.stages.begin() + old_stages,
              workload.stages.end());
  const auto elements = [&](const auto& copy) {
    return EvaluateExtent(workload.tensors[copy.second.id].Span());
  };
  return std::ranges::max_element(copies, {}, elements)->second.id;
}

}  // namespace hone::schedule
