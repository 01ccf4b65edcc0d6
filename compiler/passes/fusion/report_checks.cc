#include "compiler/passes/fusion/report_checks.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "compiler/ops/checks.h"
#include "compiler/passes/fusion/value_ranges.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

bool IsSureToHold(const ops::Demand& demand, const Function& function, ValueId tested) {
  if (function[tested].type.sizes().Product() == 0) return true;
  const std::optional<ValueRange> range = FindRange(function, tested);
  return range && range->least.IsAtLeast(demand.low) && range->greatest.IsAtMost(demand.end - 1);
}

// A value that has the same set of elements.
ValueId WithoutRepeats(const ops::GraphBuilder& builder, ValueId value) {
  const Binding& binding = builder[value];
  if (IsCallOf(binding, ops::OpFamily::kReshape)) {
    const ValueId source = WithoutRepeats(builder, binding.operands[0]);
    return source == binding.operands[0] ? value : source;
  }
  if (binding.AsCall(Op::kBroadcastTo) == nullptr) return value;
  const Sizes& after = binding.type.sizes();
  const Sizes before = WithRank(builder[binding.operands[0]].type.sizes(), binding.type.rank());
  for (size_t axis = 0; axis < after.size(); ++axis) {
    if (after[axis] != before[axis] && !after[axis].IsAtLeast(1)) return value;
  }
  return binding.operands[0];
}

}  // namespace

absl::StatusOr<ReportingFunction> ReportChecks(const Function& function) {
  const auto demands = [&](const Binding& call) {
    return ops::DemandOf(function, call).has_value();
  };
  if (std::ranges::none_of(function.bindings, demands)) return ReportingFunction{function, {}};

  ops::GraphBuilder builder;
  std::vector<ValueId> copies;
  std::vector<ValueId> results = {0};
  std::vector<RunCheck> checks;
  absl::flat_hash_set<std::tuple<ValueId, Expr, Expr>> seen;
  for (Binding binding : function.bindings) {
    const std::optional<ops::Demand> demand = ops::DemandOf(function, binding);
    for (ValueId& operand : binding.operands) operand = copies[operand];
    if (demand) {
      const ValueId tested = WithoutRepeats(builder, binding.operands[demand->operand]);
      if (!IsSureToHold(*demand, builder.function(), tested) &&
          seen.emplace(tested, demand->low, demand->end).second) {
        builder.SetSources(binding.sources);
        HONE_ASSIGN_OR_RETURN(
            results.emplace_back(),
            builder.Call(Op::kRangeReport, {tested}, {{"low", demand->low}, {"end", demand->end}}));
        checks.push_back(
            {absl::StrCat(ops::PlaceOf(binding), ": ", demand->what), demand->shows_range});
      }
    }
    const bool only_checks = demand && IsCallOf(binding, ops::OpFamily::kCheck);
    copies.push_back(only_checks ? binding.operands[0] : builder.Append(binding));
  }
  results[0] = copies[function.result];
  HONE_ASSIGN_OR_RETURN(const ValueId all, builder.Tuple(results));
  HONE_ASSIGN_OR_RETURN(Function reporting, std::move(builder).Finish(all));
  return ReportingFunction{RemoveUnused(std::move(reporting)), std::move(checks)};
}

}  // namespace hone::passes
