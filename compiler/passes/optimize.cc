#include "compiler/passes/optimize.h"

#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "compiler/passes/integers/fixed_point.h"
#include "compiler/passes/integers/fold_requantization.h"
#include "compiler/passes/integers/integer_products.h"
#include "compiler/passes/integers/move_quantization.h"
#include "compiler/passes/rewrites/channels_last.h"
#include "compiler/passes/rewrites/delay_broadcasts.h"
#include "compiler/passes/rewrites/delay_reshapes.h"
#include "compiler/passes/rewrites/fold_constants.h"
#include "compiler/passes/rewrites/fold_scale_and_shift.h"
#include "compiler/passes/rewrites/hoist_average_pools.h"
#include "compiler/passes/rewrites/hoist_slices.h"
#include "compiler/passes/rewrites/merge_common_calls.h"
#include "compiler/passes/rewrites/merge_products.h"
#include "compiler/passes/rewrites/merge_rearrangements.h"
#include "compiler/passes/rewrites/normalize_operators.h"
#include "compiler/passes/rewrites/recognize_layer_norm.h"
#include "compiler/passes/rewrites/simplify_arithmetic.h"
#include "compiler/passes/rewrites/simplify_movement.h"
#include "compiler/passes/rewrites/skip_padded_taps.h"
#include "compiler/passes/rewrites/split_attention.h"
#include "compiler/passes/rewrites/use_panels.h"
#include "support/status.h"

namespace hone::passes {
namespace {

struct Pass {
  std::string_view name;
  absl::StatusOr<Function> (*run)(const Function&);  // Null for folding, which needs the evaluator.
};

constexpr Pass kFold = {"folding constants", nullptr};

// These change no arithmetic.
constexpr auto kNormalizing = std::to_array<Pass>({
    {"normalising operators", NormalizeOperators},
    {"merging common constants", MergeCommonConstants},
    // Before folding, which would otherwise store small broadcasts in full.
    {"delaying broadcasts", DelayBroadcasts},
    kFold,
    {"simplifying movement", SimplifyMovement},
    {"merging rearrangements", MergeRearrangements},
});

// These keep the model's layouts.
constexpr auto kSimplifying = std::to_array<Pass>({
    {"moving quantisation", MoveQuantization},
    {"using integer products", UseIntegerProducts},
    kFold,
    // Some exporters centre the data twice, once for the variance.
    {"merging common calls", MergeCommonCalls},
    {"recognising layer norms", RecognizeLayerNorm},
    {"simplifying arithmetic", SimplifyArithmetic},
    {"hoisting slices", HoistSlices},
    // A reciprocal can fold into weights only once it is a constant.
    kFold,
});

constexpr auto kForKernels = std::to_array<Pass>({
    {"folding requantisation", FoldRequantization},
    {"folding scales and shifts", FoldScaleAndShift},
    {"hoisting average pools", HoistAveragePools},
    {"using channels-last", UseChannelsLast},
    kFold,
    {"skipping padded taps", SkipPaddedTaps},
    {"merging rearrangements", MergeRearrangements},
    {"delaying reshapes", DelayReshapes},
    {"merging rearrangements", MergeRearrangements},
    // Products merge if their weights are constants and their data is one value.
    kFold,
    {"merging common calls", MergeCommonCalls},
    {"merging products", MergeProducts},
    kFold,
});

constexpr auto kForIntegers = std::to_array<Pass>({{"using fixed point", UseFixedPoint}, kFold});

absl::StatusOr<Function> RunPasses(std::initializer_list<std::span<const Pass>> lists,
                                   Function function, Evaluator evaluate) {
  const Type result_type = function.result_type();
  function = RemoveUnused(std::move(function));
  for (const std::span<const Pass> passes : lists) {
    for (const Pass& pass : passes) {
      // A pass builds its result through GraphBuilder, which verifies every binding.
      absl::StatusOr<Function> rewritten =
          pass.run != nullptr ? pass.run(function) : FoldConstants(function, evaluate);
      if (!rewritten.ok()) return At(pass.name, rewritten.status());
      if (rewritten->result_type() != result_type) {
        return BugError(pass.name, " changed the result's type");
      }
      function = *std::move(rewritten);
    }
  }
  return function;
}

}  // namespace

absl::StatusOr<Function> Optimize(Function function, Evaluator evaluate) {
  return RunPasses({kNormalizing, kSimplifying, kForKernels}, std::move(function), evaluate);
}

absl::StatusOr<Function> ArrangeForKernels(const Function& function, bool shares_weights) {
  HONE_ASSIGN_OR_RETURN(const Function split, SplitAttention(function));
  return UsePanels(split, shares_weights);
}

absl::StatusOr<Function> LowerToIntegers(Function function, Evaluator evaluate) {
  return RunPasses({kNormalizing, kSimplifying, kForIntegers}, std::move(function), evaluate);
}

absl::StatusOr<Function> Normalize(Function function, Evaluator evaluate) {
  return RunPasses({kNormalizing}, std::move(function), evaluate);
}

}  // namespace hone::passes
