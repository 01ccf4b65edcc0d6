#include "compiler/passes/integers/fold_requantization.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/passes/integers/scaled_sum.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// One narrow tensor that only changes its scale meets halves too often.
bool GainsFromFolding(const CallWriter& w, const ScaledSum& sum) {
  int bytes = 0;
  for (const ScaledSum::Term& term : sum.terms) {
    if (w.TypeOf(term.value) == DType::kInt32) return true;
    bytes += IsInteger(w.TypeOf(term.value)) ? 1 : 0;
  }
  return bytes > 1;
}

ValueId Write(CallWriter& w, const ScaledSum& sum, DType type) {
  ValueId result = sum.shift;
  for (const auto& [value, scale] : sum.terms) {
    // Fusion cuts before a dequantize_linear, so that bytes are what is stored.
    const ValueId term = ByteWidth(w.TypeOf(value)) < 4
                             ? w(Op::kDequantize, {value, scale})
                             : w(Op::kMultiply, {w.Cast(value, DType::kFloat32), scale});
    result = w(Op::kAdd, {term, result});
  }
  if (std::isfinite(sum.low) || std::isfinite(sum.high)) {
    result = w(Op::kClip, {result}, {{"a_min", sum.low}, {"a_max", sum.high}});
  }
  return w.Cast(w(Op::kRoundEven, {result}), type);
}

}  // namespace

absl::StatusOr<Function> FoldRequantization(const Function& function) {
  const std::vector<int> uses = CountUses(function);
  absl::flat_hash_set<ValueId> used_once;
  return ops::RewriteFunction(function,
                              [&](ops::GraphBuilder& builder, const Binding& binding,
                                  ValueId old) -> absl::StatusOr<ValueId> {
                                if (binding.AsCall(Op::kQuantize) != nullptr) {
                                  CallWriter w(builder);
                                  const std::optional<ScaledSum> sum = SumBeforeRounding(
                                      w, binding, [&](ValueId v) { return used_once.contains(v); });
                                  if (sum && GainsFromFolding(w, *sum))
                                    return w.Finish(Write(w, *sum, binding.type.dtype()));
                                }
                                HONE_ASSIGN_OR_RETURN(const ValueId value, builder.Add(binding));
                                if (uses[old] == 1) used_once.insert(value);
                                return value;
                              });
}

}  // namespace hone::passes
