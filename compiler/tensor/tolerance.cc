#include "compiler/tensor/tolerance.h"

#include <algorithm>

namespace hone {
namespace {

using enum ExprKind;

constexpr double kQuantizedKernel = 1e-2;
constexpr double kQuantizedNetwork = 0.2;  // Two right runs of a transformer have differed by 0.1.

bool Quantizes(const Workload& workload) {
  const auto quantizes = [](const Expr& e) {
    return e.Is(kCast) && IsInteger(e.type()) && ByteWidth(e.type()) <= 2 &&
           Contains(e[0], [](const Expr& part) { return part.Is(kRoundEven); });
  };
  return std::ranges::any_of(
      workload.stages, [&](const Stage& stage) { return Contains(stage.values[0], quantizes); });
}

}  // namespace

Tolerance KernelTolerance(const Workload& workload, double relative) {
  return Quantizes(workload) ? Tolerance(std::max(relative, kQuantizedKernel), true) : relative;
}

Tolerance ScheduleTolerance(const Workload& workload, double relative) {
  const bool sums_floats = std::ranges::any_of(workload.stages, [](const Stage& stage) {
    return stage.IsReduction() && IsFloat(stage.values[0].type());
  });
  return sums_floats ? KernelTolerance(workload, relative) : relative;
}

Tolerance NetworkTolerance(std::span<const Workload> workloads, double relative) {
  const bool quantizes = std::ranges::any_of(workloads, Quantizes);
  return quantizes ? Tolerance(std::max(relative, kQuantizedNetwork), true) : relative;
}

}  // namespace hone
