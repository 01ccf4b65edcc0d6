#include "compiler/schedule/rewrites/pairs.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "compiler/schedule/access.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/paired_term.h"

namespace hone::schedule {
namespace {

constexpr int kThirds = 3;

// The axis of steps that is cut into thirds. Only a lone one may leave a rest.
std::optional<int> PairedAxis(const WeightedSum& sum) {
  Axes steps = sum.Steps();
  if (steps.size() > 1)
    std::erase_if(steps, [&](int axis) { return sum.extents[axis].int_value() % kThirds != 0; });
  return steps.empty() ? std::nullopt : std::optional(steps.back());
}

int64_t CountPoints(const WeightedSum& sum, const Axes& axes) {
  int64_t points = 1;
  for (const int axis : axes) points *= TypicalExtent(sum.extents[axis]);
  return points;
}

}  // namespace

bool CanPair(const Workload& workload, int stage) {
  const std::optional<WeightedSum> sum = MatchWeightedSum(workload, stage);
  return sum && sum->data.type() == DType::kFloat32 && PairedAxis(*sum) &&
         CountPoints(*sum, sum->Rows()) >= kFewestPairedRows * CountPoints(*sum, sum->Batches()) &&
         CountPoints(*sum, sum->Steps()) >= kFewestPairedSteps &&
         CountPoints(*sum, {sum->column}) >= kFewestPairedColumns;
}

void ApplyPairs(Workload& workload, int stage) {
  WeightedSum sum = *MatchWeightedSum(workload, stage);
  const size_t old_stages = workload.stages.size();
  WorkloadBuilder builder(std::move(workload));
  const Expr scale = Balance(sum, builder);
  sum.data = sum.Store(builder, Joined(sum.Rows(), sum.Steps()), sum.data);
  const Expr value = SumInPairs(sum, builder) * scale;
  workload = std::move(builder).Finish();
  ReplaceReduction(workload, stage, old_stages, value);
}

Expr SumInPairs(WeightedSum sum, WorkloadBuilder& builder) {
  const int paired = *PairedAxis(sum);
  const Expr step = Axis(paired);
  const int64_t length = sum.extents[paired].int_value();
  const int64_t third = length / kThirds;
  const Axes steps = sum.Steps();
  const Axes columns = Joined(sum.Batches(), {sum.column});
  const int last = static_cast<int>(sum.extents.size());
  sum.extents[paired] = third;
  sum.extents.emplace_back(kThirds);
  const Expr weights = sum.Store(builder, Joined(Joined(columns, steps), {last}),
                                 Substitute(sum.weight, step, step + Axis(last) * third));
  const auto a = [&](int part) { return Substitute(sum.data, step, step + part * third); };
  const auto b = [&](int part) { return Substitute(weights, Axis(last), part); };

  const Expr of_data = sum.Sum(builder, sum.Rows(), steps, a(0) * a(1));
  const Expr of_weights = sum.Sum(builder, columns, steps, b(0) * b(1));
  Expr correction = -of_weights - of_data;
  for (int64_t rest = kThirds * third; rest < length; ++rest) {
    correction = correction + Substitute(sum.data, step, rest) *
                                  sum.Store(builder, columns, Substitute(sum.weight, step, rest));
  }
  Axes results = Joined(sum.Rows(), {sum.column});
  std::ranges::sort(results);
  sum.extents[last] = kPairedTurns;
  const Expr term = Select(Equal(Axis(last), 0), (a(0) + b(1)) * (a(1) + b(0)), a(2) * b(2));
  return sum.Sum(builder, results, sum.Steps(), term) + correction;
}

bool IsPaired(const Stage& stage) { return stage.IsReduction() && AddsPairedTerm(stage.values[0]); }

}  // namespace hone::schedule
