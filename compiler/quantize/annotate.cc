#include "compiler/quantize/annotate.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "compiler/driver/pipeline.h"
#include "compiler/graph/blocks.h"
#include "support/status.h"

namespace hone {
namespace {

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

absl::StatusOr<QuantizedWeights> Quantize(const Array& weights, int64_t axis) {
  const std::span values(reinterpret_cast<const float*>(weights.data()), weights.size());
  const int64_t channels = weights.shape()[axis];
  const int64_t run = ElementCount(std::span(weights.shape()).subspan(axis + 1));
  const auto for_each = [&](auto visit) {
    for (int64_t i = 0; i < weights.size();) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (const int64_t end = i + run; i < end; ++i) visit(i, channel);
      }
    }
  };
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    return InvalidError("its weights are not all finite");
  }
  // A channel of zeros takes any scale.
  constexpr float kLeastScale = 0x1p-60F;
  std::vector<float> scales(channels, kLeastScale);
  for_each([&](int64_t i, int64_t c) { scales[c] = std::max(scales[c], std::abs(values[i]) / 127); });
  Shape shape(weights.shape().size() - axis, 1);
  shape[0] = channels;
  QuantizedWeights result{Array(DType::kInt8, weights.shape()), Array(DType::kFloat32, shape)};
  auto* bytes = reinterpret_cast<int8_t*>(result.bytes.mutable_data());
  for_each([&](int64_t i, int64_t c) { bytes[i] = static_cast<int8_t>(std::lrint(values[i] / scales[c])); });
  for (int64_t c = 0; c < channels; ++c) result.scales.SetFloat(c, scales[c]);
  return result;
}

class Annotator {
 public:
  Annotator(const Function& function, const Annotations& annotations, Placement placement)
      : old_(function), annotations_(annotations), is_beside_(placement == Placement::kBeside) {
    result_.function = function;
    result_.function.bindings.clear();
  }

  AnnotatedFunction Run() && {
    const BlockTree blocks(old_);
    for (ValueId value = 0; value < old_.size(); ++value) {
      Binding binding = old_[value];
      const bool is_layer = annotations_.plan.layers.contains(value);
      const bool is_call = binding.As<CallNode>() != nullptr && blocks.BlockOf(value) == kWholeBody;
      const bool is_result = value == old_.result && binding.As<TupleNode>() != nullptr;
      for (ValueId& operand : binding.operands) {
        operand = is_call && !is_layer ? Read(operand, &QuantizationPlan::Tensor::replaces_floats)
                  : is_result          ? Read(operand, &QuantizationPlan::Tensor::replaces_output)
                                       : result_.values[operand];
      }
      const bool is_quantized = annotations_.weights.contains(value);
      if (is_quantized) result_.layers[value] = AddLayer(value, binding);
      result_.values.push_back(is_quantized && !is_beside_ ? result_.layers[value] : Add(std::move(binding)));
    }
    result_.function.result = Read(old_.result, &QuantizationPlan::Tensor::replaces_output);
    return std::move(result_);
  }

 private:
  ValueId Add(Binding binding) {
    result_.function.bindings.push_back(std::move(binding));
    return result_.function.size() - 1;
  }
  ValueId Constant(const Array& array) { return result_.function.Add(ConstantNode{array}, {}, Type::Of(array)); }
  ValueId Scalar(double value) { return Constant(Array::FromFloats(DType::kFloat32, {}, {&value, 1})); }

  ValueId Read(ValueId value, bool QuantizationPlan::Tensor::* is_replaced) {
    const auto found = annotations_.plan.tensors.find(value);
    const bool rounds = !is_beside_ && found != annotations_.plan.tensors.end() && found->second.*is_replaced;
    return rounds ? Rounded(value) : result_.values[value];
  }

  // Each user dequantises for itself, so that the bytes are what they share.
  ValueId Rounded(ValueId value) {
    const Type& type = old_[value].type;
    const Quantization& quantization = annotations_.tensors.at(value);
    const ValueId scale = Scalar(quantization.scale);
    const ValueId zero = Scalar(quantization.zero);
    const auto [bytes, is_new] = bytes_.try_emplace(value);
    if (is_new) {
      bytes->second = result_.function.Add(CallNode{Op::kQuantize, {{"out_dtype", DType::kUInt8}}},
                                           {result_.values[value], scale, zero},
                                           Type::Tensor(DType::kUInt8, type.sizes()));
    }
    return result_.function.Add(CallNode{Op::kDequantize}, {bytes->second, scale, zero}, type);
  }

  ValueId AddLayer(ValueId value, Binding layer) {
    const QuantizedWeights& weights = annotations_.weights.at(value);
    const std::vector<ValueId>& operands = old_[value].operands;
    layer.operands[0] = Rounded(operands[0]);
    layer.operands[1] = result_.function.Add(CallNode{Op::kDequantize},
                                             {Constant(weights.bytes), Constant(weights.scales)},
                                             old_[operands[1]].type);
    return Add(std::move(layer));
  }

  const Function& old_;
  const Annotations& annotations_;
  bool is_beside_;
  std::map<ValueId, ValueId> bytes_;
  AnnotatedFunction result_;
};

}  // namespace

absl::StatusOr<std::map<ValueId, QuantizedWeights>> QuantizeWeights(const Function& function,
                                                                    const QuantizationPlan& plan) {
  std::map<ValueId, QuantizedWeights> all;
  for (const auto& [value, layer] : plan.layers) {
    if (layer.stays_float) continue;
    const absl::StatusOr<Array> weights = Evaluate(function, function[value].operands[1]);
    absl::StatusOr<QuantizedWeights> quantized =
        weights.ok() ? Quantize(*weights, layer.channel_axis) : weights.status();
    HONE_RETURN_IF_ERROR(At(absl::StrCat("the layer '", layer.name, "'"), quantized.status()));
    all[value] = *std::move(quantized);
  }
  return all;
}

AnnotatedFunction Annotate(const Function& function, const Annotations& annotations, Placement placement) {
  return Annotator(function, annotations, placement).Run();
}

}  // namespace hone
