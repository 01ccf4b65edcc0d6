#include "compiler/ops/size_arithmetic.h"

#include <algorithm>
#include <vector>

#include "compiler/ops/indexing.h"
#include "compiler/ops/ops.h"

namespace hone::ops {
namespace {

class StageEvaluator {
 public:
  explicit StageEvaluator(const Workload& workload)
      : workload_(workload), tensors_(workload.tensors.size()) {}

  Sizes& operator[](int tensor) { return tensors_[tensor]; }

  bool Run(const Stage& stage, Shortener shorten) {
    const Sizes extents = ToSizes(stage.extents);
    const int64_t steps = extents.Product(stage.rank, stage.axis_count()).value();
    for (int64_t element = 0; element < extents.Product(0, stage.rank).value(); ++element) {
      Sizes running = ToSizes(stage.initial);
      for (int64_t step = 0; step < steps; ++step) {
        axes_ = ToSizes(Unflatten(element * steps + step, extents));
        accumulators_ = std::exchange(running, {});
        for (const Expr& formula : stage.values) {
          std::optional<Size> value = Evaluate(formula);
          if (value) value = shorten(*value);
          if (!value) return false;
          running.push_back(*value);
        }
      }
      for (size_t k = 0; k < running.size(); ++k) tensors_[stage.results[k]].push_back(running[k]);
    }
    return true;
  }

 private:
  std::optional<Size> Evaluate(const Expr& formula) const {
    return Size::TryOf(formula, [&](const Expr& e) -> std::optional<Size> {
      if (e.Is(ExprKind::kAxis)) return axes_[e.id()];
      if (e.Is(ExprKind::kAccumulator)) return accumulators_[e.id()];
      return e.Is(ExprKind::kRead) ? Read(e) : std::nullopt;
    });
  }

  std::optional<Size> Read(const Expr& read) const {
    const std::optional<Size> position =
        Evaluate(Flatten(read.operands(), ToSizes(workload_.tensors[read.id()].shape)));
    if (!position) return std::nullopt;
    Size value = 0;
    for (int64_t k = 0; const Size& element : tensors_[read.id()])
      value = (*position - k++).IfZero(element, value);
    return value;
  }

  const Workload& workload_;
  std::vector<Sizes> tensors_;
  Sizes axes_;
  Sizes accumulators_;
};

}  // namespace

bool CanHoldSizes(const Type& type) {
  const DType dtype = type.dtype();
  return type.IsTensor() && !type.HasOpenSize() && ElementCount(type.shape()) <= 2 * kMaxRank &&
         (dtype == DType::kInt32 || dtype == DType::kInt64 || dtype == DType::kBool);
}

bool IsSizeArithmetic(const Function& function, const Binding& binding) {
  using enum Op;
  const auto* call = binding.As<CallNode>();
  if (call == nullptr || call->IsDynamic() || !CanHoldSizes(binding.type) ||
      !std::ranges::all_of(binding.operands,
                           [&](ValueId operand) { return CanHoldSizes(function[operand].type); })) {
    return false;
  }
  const auto is_among = [](auto item, std::initializer_list<decltype(item)> list) {
    return std::ranges::count(list, item) != 0;
  };
  return is_among(call->op, {kSum, kProd, kAll, kAny}) ||
         (is_among(FamilyOf(call->op), {OpFamily::kElementwise, OpFamily::kReshape,
                                        OpFamily::kMovement, OpFamily::kGather}) &&
          !is_among(call->op,
                    {kPower, kBitwiseAnd, kBitwiseOr, kBitwiseXor, kLeftShift, kRightShift}));
}

std::optional<Sizes> EvaluateSizes(const Function& function, const Binding& binding,
                                   std::span<const Sizes> operands, Shortener shorten) {
  std::vector<Type> types;
  for (const ValueId operand : binding.operands) types.push_back(function[operand].type);
  const absl::StatusOr<Workload> workload = WorkloadOfCall(*binding.As<CallNode>(), types);
  if (!workload.ok()) return std::nullopt;
  StageEvaluator evaluator(*workload);
  for (size_t k = 0; const int input : workload->Inputs()) evaluator[input] = operands[k++];
  if (!std::ranges::all_of(workload->stages,
                           [&](const Stage& stage) { return evaluator.Run(stage, shorten); }))
    return std::nullopt;
  return evaluator[workload->Outputs()[0]];
}

}  // namespace hone::ops
