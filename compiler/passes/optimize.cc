#include "compiler/passes/optimize.h"

#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "compiler/passes/channels_last.h"
#include "compiler/passes/delay_broadcasts.h"
#include "compiler/passes/delay_reshapes.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/fold_scale_and_shift.h"
#include "compiler/passes/hoist_average_pools.h"
#include "compiler/passes/hoist_slices.h"
#include "compiler/passes/merge_common_calls.h"
#include "compiler/passes/merge_products.h"
#include "compiler/passes/merge_rearrangements.h"
#include "compiler/passes/normalize_operators.h"
#include "compiler/passes/recognize_layer_norm.h"
#include "compiler/passes/simplify_arithmetic.h"
#include "compiler/passes/simplify_movement.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<Function> Optimize(Function function, Evaluator evaluate) {
  struct Pass {
    std::string_view name;
    absl::FunctionRef<absl::StatusOr<Function>(const Function&)> run;
  };
  const auto fold = [&](const Function& before) { return FoldConstants(before, evaluate); };
  const Pass passes[] = {
      {"normalising operators", NormalizeOperators},
      // Before folding, which would otherwise store small broadcasts in full.
      {"delaying broadcasts", DelayBroadcasts},
      {"folding constants", fold},
      {"simplifying movement", SimplifyMovement},
      {"merging rearrangements", MergeRearrangements},
      // Some exporters centre the data twice, once for the variance.
      {"merging common calls", MergeCommonCalls},
      {"recognising layer norms", RecognizeLayerNorm},
      {"simplifying arithmetic", SimplifyArithmetic},
      {"hoisting slices", HoistSlices},
      // A reciprocal can fold into weights only once it is a constant.
      {"folding constants", fold},
      {"folding scales and shifts", FoldScaleAndShift},
      {"hoisting average pools", HoistAveragePools},
      {"using channels-last", UseChannelsLast},
      {"merging rearrangements", MergeRearrangements},
      {"delaying reshapes", DelayReshapes},
      {"merging rearrangements", MergeRearrangements},
      // Products merge if their weights are constants and their data is one value.
      {"folding constants", fold},
      {"merging common calls", MergeCommonCalls},
      {"merging products", MergeProducts},
      {"folding constants", fold},
  };
  const Type result_type = function.result_type();
  function = RemoveUnused(std::move(function));
  for (const Pass& pass : passes) {
    // A pass builds its result through GraphBuilder, which verifies every binding.
    absl::StatusOr<Function> rewritten = pass.run(function);
    if (!rewritten.ok()) return At(pass.name, rewritten.status());
    if (rewritten->result_type() != result_type) {
      return BugError(pass.name, " changed the result's type");
    }
    function = *std::move(rewritten);
  }
  return function;
}

}  // namespace hone
