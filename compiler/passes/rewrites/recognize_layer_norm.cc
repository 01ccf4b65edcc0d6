#include "compiler/passes/rewrites/recognize_layer_norm.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

struct LayerNorm {
  ValueId data = 0;
  int64_t axis = 0;
  double epsilon = 0;
  std::optional<ValueId> gamma;
  std::optional<ValueId> beta;
  std::vector<std::string> sources;
};

// The axis of a mean that reduces one and keeps it.
std::optional<int64_t> AxisOfMean(const Binding& binding) {
  const CallNode* mean = binding.AsCall(Op::kMean);
  if (mean == nullptr || !mean->attributes["keepdims"].AsBool()) return std::nullopt;
  const Ints axes = mean->attributes["axis"].AsInts();
  return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
}

bool IsSquareOf(const Function& function, const Binding& binding, ValueId value) {
  if (binding.AsCall(Op::kMultiply) != nullptr) {
    return binding.operands[0] == value && binding.operands[1] == value;
  }
  return binding.AsCall(Op::kPower) != nullptr && binding.operands[0] == value &&
         ScalarOf(function[binding.operands[1]]) == 2.0;
}

// Matches centred / sqrt(mean(centred²) + epsilon), or the same with rsqrt.
std::optional<LayerNorm> MatchNormalization(const Function& function, const Binding& binding) {
  const bool divides = binding.AsCall(Op::kDivide) != nullptr;
  if (!divides && binding.AsCall(Op::kMultiply) == nullptr) return std::nullopt;
  const Binding& centred = function[binding.operands[0]];
  const Binding& root = function[binding.operands[1]];
  if (centred.AsCall(Op::kSubtract) == nullptr ||
      root.AsCall(divides ? Op::kSqrt : Op::kRsqrt) == nullptr) {
    return std::nullopt;
  }
  const ValueId data = centred.operands[0];
  const Binding& mean = function[centred.operands[1]];
  const Binding& sum = function[root.operands[0]];
  const std::optional<int64_t> axis = AxisOfMean(mean);
  if (!axis || mean.operands[0] != data || sum.AsCall(Op::kAdd) == nullptr ||
      function[data].type != binding.type) {
    return std::nullopt;
  }
  const Binding& variance = function[sum.operands[0]];
  const std::optional<double> epsilon = ScalarOf(function[sum.operands[1]]);
  if (!epsilon || AxisOfMean(variance) != axis) return std::nullopt;
  const Binding& square = function[variance.operands[0]];
  if (!IsSquareOf(function, square, binding.operands[0])) return std::nullopt;
  LayerNorm norm{.data = data, .axis = *axis, .epsilon = *epsilon};
  for (const Binding* part : {&mean, &centred, &square, &variance, &sum, &root}) {
    AppendSources(norm.sources, *part);
  }
  return norm;
}

absl::StatusOr<ValueId> AddLayerNorm(ops::GraphBuilder& builder, const LayerNorm& norm) {
  const Type type = builder.TypeOf(norm.data);
  const Sizes vector = {type.sizes()[norm.axis]};
  builder.SetSources(norm.sources);
  std::vector<ValueId> operands = {norm.data};
  for (const auto& [given, neutral] : {std::pair(norm.gamma, 1.0), std::pair(norm.beta, 0.0)}) {
    HONE_ASSIGN_OR_RETURN(
        operands.emplace_back(),
        given ? AddReshape(builder, *given, vector)
              : AddBroadcast(builder, builder.Scalar(type.dtype(), neutral), vector));
  }
  return builder.Call(Op::kLayerNorm, operands, {{"axis", norm.axis}, {"epsilon", norm.epsilon}});
}

// Matches the scale or shift of a norm that has none yet. `open` holds the norms with one use.
std::optional<LayerNorm> MatchAffine(const ops::GraphBuilder& builder, const Binding& binding,
                                     const Binding& old,
                                     const std::vector<std::optional<LayerNorm>>& open) {
  const bool scales = binding.AsCall(Op::kMultiply) != nullptr;
  if (!scales && binding.AsCall(Op::kAdd) == nullptr) return std::nullopt;
  for (const int side : {0, 1}) {
    std::optional<LayerNorm> norm = open[old.operands[side]];
    if (!norm || norm->beta || (scales && norm->gamma)) continue;
    const ValueId vector = binding.operands[1 - side];
    const Sizes& shape = builder[norm->data].type.sizes();
    if (!VariesOnlyAlong(builder[vector].type.sizes(), shape, norm->axis) ||
        builder[vector].type.sizes().Product() != shape[norm->axis]) {
      continue;
    }
    (scales ? norm->gamma : norm->beta) = vector;
    return norm;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Function> RecognizeLayerNorm(const Function& function) {
  const std::vector<int> uses = CountUses(function);
  std::vector<std::optional<LayerNorm>> open(function.size());
  return ops::RewriteFunction(
      function, [&](ops::GraphBuilder& builder, const Binding& binding, ValueId old) {
        std::optional<LayerNorm> norm = MatchNormalization(builder.function(), binding);
        if (!norm) norm = MatchAffine(builder, binding, function[old], open);
        if (!norm || !IsFloat(binding.type.dtype())) return builder.Add(binding);
        AppendSources(norm->sources, binding);
        if (uses[old] == 1) open[old] = norm;
        return AddLayerNorm(builder, *norm);
      });
}

}  // namespace hone::passes
