#include "compiler/passes/fusion/view.h"

#include <algorithm>
#include <cstddef>

#include "compiler/ops/ops.h"
#include "compiler/passes/rewriting.h"

namespace hone::passes {

std::optional<ValueView::Index> ValueView::MatchIndex(const Expr& expr) {
  const auto as_size = [](const Expr& part) {
    return Size::TryOf(part, [](const Expr&) { return std::nullopt; });
  };
  if (const std::optional<Size> size = as_size(expr)) return Index{.first = *size};
  if (expr.Is(ExprKind::kAxis)) return Index{.step = 1, .axis = expr.id()};
  if (!expr.Is(ExprKind::kAdd) && !expr.Is(ExprKind::kSub) && !expr.Is(ExprKind::kMul)) {
    return std::nullopt;
  }
  const bool swap = as_size(expr[0]) && !expr.Is(ExprKind::kSub);
  std::optional<Index> index = MatchIndex(expr[swap ? 1 : 0]);
  const std::optional<Size> constant = as_size(expr[swap ? 0 : 1]);
  if (!index || !constant) return std::nullopt;
  if (expr.Is(ExprKind::kMul)) {
    const int64_t factor = constant->AsInt().value_or(0);
    if (factor <= 0 || factor > kMaxElements) return std::nullopt;
    index->first *= factor;
    index->step *= factor;
  } else {
    index->first += expr.Is(ExprKind::kAdd) ? *constant : -*constant;
  }
  return index;
}

std::optional<ValueView> ValueView::Match(const Function& function, const Binding& binding) {
  const bool is_reshape = IsCallOf(binding, ops::OpFamily::kReshape);
  if (!is_reshape && (!IsCallOf(binding, ops::OpFamily::kMovement) ||
                      binding.operands.size() != 1 || !binding.type.IsTensor())) {
    return std::nullopt;
  }
  const Type& operand = function[binding.operands[0]].type;
  ValueView view;
  view.from_ = operand.sizes();
  view.to_ = binding.type.sizes();
  if (is_reshape) return view;
  if (view.to_.Product() == 0) return std::nullopt;

  WorkloadBuilder builder;
  const TensorRef input = builder.Input(operand.dtype(), ToExtents(view.from_));
  if (!ops::DefineCall(*binding.As<CallNode>(), {&input, 1}, builder).ok() ||
      builder.workload().stages.size() != 1) {
    return std::nullopt;
  }
  const Expr& element = builder.workload().stages[0].values[0];
  if (!element.Is(ExprKind::kRead)) return std::nullopt;
  view.reads_.emplace();
  for (const Expr& expr : element.operands()) {
    std::optional<Index> index = MatchIndex(expr);
    if (!index) return std::nullopt;
    if (index->axis >= 0 && view.to_[index->axis] == 1) index = Index{.first = index->first};
    view.reads_->push_back(*index);
  }
  return view;
}

bool ValueView::ReadsAll() const {
  if (!reads_) return true;
  Sizes read;
  for (const Index& index : *reads_) read.push_back(index.axis < 0 ? 1 : to_[index.axis]);
  return read == from_;
}

bool ValueView::IsInvertible() const { return ReadsAll() && from_.Product() == to_.Product(); }

bool ValueView::KeepsAxesApart() const {
  return reads_ ? IsInvertible() : OnlySplitsAxes(from_, to_);
}

std::optional<StridedLayout> ValueView::Apply(const StridedLayout& operand) const {
  if (!reads_) return Reshape(operand, to_);
  StridedLayout result{.shape = to_, .strides = Sizes(to_.size(), 0), .offset = operand.offset};
  for (size_t axis = 0; axis < from_.size(); ++axis) {
    const Index& index = (*reads_)[axis];
    result.offset += index.first * operand.strides[axis];
    if (index.axis >= 0) result.strides[index.axis] += index.step * operand.strides[axis];
  }
  return result;
}

std::optional<StridedLayout> ValueView::Invert(const StridedLayout& result) const {
  if (!reads_) return Reshape(result, from_);
  if (!IsInvertible()) return std::nullopt;
  StridedLayout operand{.shape = from_, .offset = result.offset};
  for (const Index& index : *reads_) {
    operand.strides.push_back(index.axis < 0 ? 0 : result.strides[index.axis]);
  }
  return operand;
}

}  // namespace hone::passes
