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

void Lineage::Join(const Lineage& other) {
  roundings = std::max(roundings, other.roundings);
  has_product |= other.has_product;
  narrow_floats = std::max(narrow_floats, other.narrow_floats);
}

Tolerance OutputTolerance(const Lineage& lineage, double of_products) {
  return {std::max({ToleranceOfType(DType::kFloat32), lineage.has_product ? of_products : 0,
                    lineage.narrow_floats,
                    std::min(lineage.roundings * kQuantizedKernel, kQuantizedNetwork)}),
          lineage.roundings > 0};
}

double ToleranceOfType(DType type) {
  if (type == DType::kBFloat16) return 0x1p-5;
  return type == DType::kFloat16 ? 0x1p-8 : 1e-4;
}

}  // namespace hone
