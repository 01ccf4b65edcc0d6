#include "compiler/quantize/weights.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "compiler/driver/pipeline.h"
#include "compiler/ops/ops.h"
#include "compiler/quantize/channels.h"
#include "support/status.h"

namespace hone::quantize {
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
  HONE_ASSIGN_OR_RETURN(
      part, driver::OptimizeModule({.functions = {SelectBindings(std::move(part), order)}}));
  const auto* folded = part[part.result].As<ConstantNode>();
  if (folded == nullptr) return UnsupportedError("its weights are too large to compute ahead");
  return folded->value;
}

// Rounds a few of the weights the other way, those that lay nearest to a half, so that their errors
// add up to half a step at most. Neighbouring pixels are alike, and activations are mostly
// positive, so such errors then cancel. This is the idea of SQuant (Guo et al., 2022).
void Balance(std::span<int64_t> places, std::span<const float> steps, int8_t* bytes) {
  double total = 0;
  for (const int64_t i : places) total += steps[i] - static_cast<float>(bytes[i]);
  const int sign = total < 0 ? -1 : 1;
  const auto shortfall = [&](int64_t i) {
    return static_cast<float>(sign) * (steps[i] - static_cast<float>(bytes[i]));
  };
  const auto chosen = places.first(std::min<size_t>(std::lround(std::abs(total)), places.size()));
  std::ranges::nth_element(places, places.begin() + std::ssize(chosen), std::greater(), shortfall);
  for (const int64_t i : chosen)
    bytes[i] = static_cast<int8_t>(std::clamp(bytes[i] + sign, -127, 127));
}

// First within each window, and then within each output channel.
void BalanceAll(const Shape& shape, const LayerAxes& axes, std::span<const float> steps,
                int8_t* bytes) {
  if (steps.empty()) return;
  const int64_t inputs = shape[axes.weights_in];
  const int64_t filter = std::ssize(steps) / shape[axes.weights_out];
  const int64_t window = filter / inputs;
  const auto stride = [&](int64_t axis) {
    return ElementCount(std::span(shape).subspan(axis + 1));
  };
  const int64_t input_stride = stride(axes.weights_in);
  const int64_t output_stride = stride(axes.weights_out);
  std::vector<int64_t> first;  // The places of the first output channel, window by window.
  ForEachByChannel(shape, axes.weights_out, [&](int64_t i, int64_t output) {
    if (output == 0) first.push_back(i);
  });
  std::ranges::stable_sort(first, {}, [&](int64_t i) { return i / input_stride % inputs; });
  for (int64_t output = 0; output < shape[axes.weights_out]; ++output) {
    std::vector<int64_t> places = first;
    for (int64_t& place : places) place += output * output_stride;
    for (int64_t start = 0; window > 1 && start < filter; start += window) {
      Balance(std::span(places).subspan(start, window), steps, bytes);
    }
    Balance(places, steps, bytes);
  }
}

}  // namespace

absl::StatusOr<QuantizedWeights> QuantizeWeights(const Function& function, ValueId layer,
                                                 const LayerAxes& axes,
                                                 std::span<const double> factors) {
  HONE_ASSIGN_OR_RETURN(const Array array, Evaluate(function, function[layer].operands[1]));
  const Shape& shape = array.shape();
  const auto* first = reinterpret_cast<const float*>(array.data());
  std::vector<float> weights(first, first + array.size());
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
    return InvalidError("its weights are not all finite");
  }
  if (!factors.empty()) {
    if (std::ssize(factors) != shape[axes.weights_in])
      return InvalidError("the profile has ", factors.size(),
                          " channels for it; make one from this model");
    ForEachByChannel(shape, axes.weights_in, [&](int64_t i, int64_t input) {
      weights[i] *= static_cast<float>(factors[input]);
    });
  }
  std::vector<double> scales(shape[axes.weights_out], kLeastScale);
  ForEachByChannel(shape, axes.weights_out, [&](int64_t i, int64_t output) {
    scales[output] = std::max<double>(scales[output], std::abs(weights[i]) / 127);
  });
  QuantizedWeights result{Array(DType::kInt8, shape),
                          Along(axes.weights_out, std::ssize(shape), scales)};
  auto* bytes = reinterpret_cast<int8_t*>(result.bytes.mutable_data());
  ForEachByChannel(shape, axes.weights_out, [&](int64_t i, int64_t output) {
    weights[i] /= static_cast<float>(scales[output]);
    bytes[i] = static_cast<int8_t>(std::lrint(weights[i]));
  });
  // The matrices of a batch meet different data.
  if (shape.size() == 2 ||
      ops::FamilyOf(function[layer].As<CallNode>()->op) == ops::OpFamily::kConvolution)
    BalanceAll(shape, axes, weights, bytes);
  return result;
}

}  // namespace hone::quantize
