#include "compiler/tensor/builder.h"

#include <algorithm>
#include <utility>

#include "compiler/tensor/size.h"

namespace hone {
namespace {

Indices Axes(size_t first, size_t count) {
  Indices axes;
  for (size_t i = 0; i < count; ++i) axes.push_back(Axis(static_cast<int>(first + i)));
  return axes;
}

}  // namespace

Expr WorkloadBuilder::AddSymbol() { return Symbol(workload_.symbol_count++); }

TensorRef WorkloadBuilder::AddTensor(TensorRole role, DType type, std::vector<Expr> shape,
                                     std::vector<Expr> strides) {
  if (strides.empty() && role != TensorRole::kTemporary) strides = DenseStrides(shape);
  workload_.tensors.push_back({role, type, shape, std::move(strides)});
  return {static_cast<int>(workload_.tensors.size()) - 1, type, std::move(shape)};
}

TensorRef WorkloadBuilder::Input(DType type, std::vector<Expr> shape, std::vector<Expr> strides) {
  return AddTensor(TensorRole::kInput, type, std::move(shape), std::move(strides));
}

TensorRef WorkloadBuilder::ConstantInput(DType type, std::vector<Expr> shape) {
  return AddTensor(TensorRole::kConstant, type, std::move(shape));
}

TensorRef WorkloadBuilder::Compute(std::vector<Expr> shape,
                                   absl::FunctionRef<Expr(const Indices&)> element) {
  return Fold(std::move(shape), {}, {}, [&](const Indices& i, const Indices&, const auto&) {
    return std::vector{element(i)};
  })[0];
}

TensorRef WorkloadBuilder::Reduce(ExprKind combine, std::vector<Expr> shape,
                                  const std::vector<Expr>& over,
                                  absl::FunctionRef<Expr(const Indices&, const Indices&)> term) {
  const Expr value = term(Axes(0, shape.size()), Axes(shape.size(), over.size()));
  return Fold(std::move(shape), over, {IdentityOf(combine, value.type())},
              [&](const Indices&, const Indices&, const std::vector<Expr>& accumulators) {
                return std::vector{Binary(combine, accumulators[0], value)};
              })[0];
}

std::vector<TensorRef> WorkloadBuilder::Fold(
    std::vector<Expr> shape, const std::vector<Expr>& over, std::vector<Expr> initial,
    absl::FunctionRef<std::vector<Expr>(const Indices&, const Indices&, const std::vector<Expr>&)>
        step) {
  std::vector<Expr> accumulators;
  accumulators.reserve(initial.size());
  for (int i = 0; i < std::ssize(initial); ++i) {
    accumulators.push_back(Accumulator(i, initial[i].type()));
  }
  Stage stage;
  stage.values = step(Axes(0, shape.size()), Axes(shape.size(), over.size()), accumulators);
  stage.initial = std::move(initial);
  stage.rank = static_cast<int>(shape.size());
  std::vector<TensorRef> results;
  for (const Expr& value : stage.values) {
    results.push_back(AddTensor(TensorRole::kTemporary, value.type(), shape));
    stage.results.push_back(results.back().id);
  }
  stage.extents = std::move(shape);
  stage.extents.insert(stage.extents.end(), over.begin(), over.end());
  workload_.stages.push_back(std::move(stage));
  return results;
}

TensorRef WorkloadBuilder::Pad(const TensorRef& source, const std::vector<Expr>& before,
                               const std::vector<Expr>& after, const Expr& fill) {
  const auto is_zero = [](const Expr& width) { return width.AsInt() == 0; };
  if (std::ranges::all_of(before, is_zero) && std::ranges::all_of(after, is_zero)) return source;
  std::vector<Expr> shape;
  shape.reserve(source.rank());
  for (int d = 0; d < source.rank(); ++d)
    shape.push_back(Size::Of(before[d] + source.shape[d] + after[d]));
  return Compute(std::move(shape), [&](const Indices& i) {
    Expr inside = BoolConstant(true);
    Indices shifted;
    for (int d = 0; d < source.rank(); ++d) {
      if (!is_zero(before[d])) inside = And(inside, LessEqual(before[d], i[d]));
      if (!is_zero(after[d])) inside = And(inside, Less(i[d], before[d] + source.shape[d]));
      shifted.push_back(i[d] - before[d]);
    }
    return Select(inside, source(shifted), fill);
  });
}

void WorkloadBuilder::Output(const TensorRef& value, std::vector<Expr> strides) {
  // Always a copy, which keeps outputs in the order of these calls. Canonicalize removes it.
  Tensor& output = workload_.tensors[Compute(value.shape, value).id];
  output.role = TensorRole::kOutput;
  output.strides = strides.empty() ? DenseStrides(output.shape) : std::move(strides);
}

}  // namespace hone
