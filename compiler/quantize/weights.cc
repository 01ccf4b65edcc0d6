#include "compiler/quantize/weights.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "compiler/driver/pipeline.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone {
namespace {

// A channel of zeros takes any scale.
constexpr double kLeastScale = 0x1p-60;

absl::StatusOr<Array> Evaluate(const Function& function, ValueId value) {
  if (const auto* constant = function[value].As<ConstantNode>()) return constant->value;
  std::vector<bool> needed(value + 1);
  needed[value] = true;
  std::vector<ValueId> order;
  for (ValueId v = value; v >= 0; --v) {
    if (!needed[v]) continue;
    order.push_back(v);
    for (const ValueId operand : function[v].operands) needed[operand] = true;
  }
  std::ranges::reverse(order);
  Function part{.bindings = function.bindings, .result = value};
  HONE_ASSIGN_OR_RETURN(part, OptimizeModule({.functions = {SelectBindings(std::move(part), order)}}));
  const auto* folded = part[part.result].As<ConstantNode>();
  if (folded == nullptr) return UnsupportedError("its weights are too large to compute ahead");
  return folded->value;
}

}  // namespace

absl::StatusOr<QuantizedWeights> QuantizeWeights(const Function& function, ValueId layer, const LayerAxes& axes,
                                                 const ChannelStatistics& data, std::span<const double> factors) {
  HONE_ASSIGN_OR_RETURN(const Array array, Evaluate(function, function[layer].operands[1]));
  const Shape& shape = array.shape();
  const auto* first = reinterpret_cast<const float*>(array.data());
  std::vector<float> weights(first, first + array.size());
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
    return InvalidError("its weights are not all finite");
  }
  const int64_t inputs = shape[axes.weights_in];
  const int64_t outputs = shape[axes.weights_out];
  const int64_t groups = inputs == 0 ? 0 : std::ssize(data.sums) / inputs;
  if (!data.sums.empty() && (groups == 0 || groups * inputs != std::ssize(data.sums) || outputs % groups != 0 ||
                             (groups > 1 && !factors.empty()))) {
    return InvalidError("the profile has ", data.sums.size(), " channels for it; make one from this model");
  }
  std::vector<int32_t> input_of(weights.size());
  ForEachByChannel(shape, axes.weights_in, [&](int64_t i, int64_t input) {
    input_of[i] = static_cast<int32_t>(input);
    if (!factors.empty()) weights[i] *= static_cast<float>(factors[input]);
  });
  std::vector<double> scales(outputs, kLeastScale);
  ForEachByChannel(shape, axes.weights_out, [&](int64_t i, int64_t output) {
    scales[output] = std::max<double>(scales[output], std::abs(weights[i]) / 127);
  });

  std::vector<double> means;
  for (size_t c = 0; data.count > 0 && c < data.sums.size(); ++c) {
    means.push_back(data.sums[c] / static_cast<double>(data.count) / (factors.empty() ? 1 : factors[c]));
  }
  // A batch of matrices would need a correction for each.
  const bool is_batch = FamilyOf(function[layer].As<CallNode>()->op) == OpFamily::kProduct && shape.size() > 2;
  const bool corrects = !means.empty() && !is_batch;
  std::vector<double> correction(outputs);
  QuantizedWeights result{Array(DType::kInt8, shape), Along(axes.weights_out, std::ssize(shape), scales)};
  auto* bytes = reinterpret_cast<int8_t*>(result.bytes.mutable_data());
  ForEachByChannel(shape, axes.weights_out, [&](int64_t i, int64_t output) {
    bytes[i] = static_cast<int8_t>(std::lrint(weights[i] / scales[output]));
    if (!corrects) return;
    const int64_t channel = output / (outputs / groups) * inputs + input_of[i];
    correction[output] += (weights[i] - bytes[i] * scales[output]) * means[channel];
  });
  if (corrects) result.correction = Along(axes.result, function[layer].type.rank(), correction);
  return result;
}

}  // namespace hone
