#include "compiler/schedule/rewrites/constants.h"

#include <algorithm>
#include <set>

#include "compiler/tensor/edit.h"

namespace hone::schedule {

bool IsMadeOfConstants(const Expr& expr, const std::vector<bool>& constant) {
  return Contains(expr, [](const Expr& e) { return e.Is(ExprKind::kRead); }) &&
         !Contains(expr, [&](const Expr& e) {
           return e.Is(ExprKind::kSymbol) || (e.Is(ExprKind::kRead) && !constant[e.id()]);
         });
}

std::vector<bool> ConstantTensors(const Workload& workload) {
  const auto is_fixed = [](const std::vector<Expr>& extents) {
    return std::ranges::all_of(extents, [](const Expr& e) { return e.Is(ExprKind::kInt); });
  };
  std::vector<bool> constant;
  for (const Tensor& tensor : workload.tensors) {
    constant.push_back(tensor.role == TensorRole::kConstant);
  }
  for (const Stage& stage : workload.stages) {
    constant[stage.results[0]] = stage.results.size() == 1 && is_fixed(stage.extents) &&
                                 workload.tensors[stage.results[0]].role != TensorRole::kOutput &&
                                 IsMadeOfConstants(stage.values[0], constant);
  }
  return constant;
}

std::vector<int> PreparedTensors(const Workload& workload, const std::vector<bool>& constant) {
  std::set<int> prepared;
  for (const Stage& stage : workload.stages) {
    if (constant[stage.results[0]]) continue;
    for (const Expr& read : ReadsOf(stage)) {
      if (constant[read.id()] && !workload.tensors[read.id()].IsInput()) prepared.insert(read.id());
    }
  }
  return {prepared.begin(), prepared.end()};
}

SplitWorkload SplitOffConstants(const Workload& workload) {
  const std::vector<bool> constant = ConstantTensors(workload);
  SplitWorkload split{workload, PreparedTensors(workload, constant), workload};
  std::erase_if(split.running.stages,
                [&](const Stage& stage) { return constant[stage.results[0]]; });

  std::vector<Tensor>& tensors = split.preparing.tensors;
  for (Tensor& tensor : tensors) {
    tensor.role =
        tensor.role == TensorRole::kConstant ? TensorRole::kInput : TensorRole::kTemporary;
  }
  for (const int id : split.prepared) {
    tensors[id].role = TensorRole::kOutput;
    tensors[id].strides = DenseStrides(tensors[id].shape);
  }
  split.preparing.symbol_count = 0;
  RemoveDeadStages(split.preparing);
  return split;
}

}  // namespace hone::schedule
