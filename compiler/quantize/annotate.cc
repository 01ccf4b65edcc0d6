#include "compiler/quantize/annotate.h"

#include <optional>
#include <utility>

#include "compiler/graph/blocks.h"
#include "compiler/quantize/channels.h"

namespace hone::quantize {
namespace {

class Annotator {
 public:
  Annotator(const Function& function, const Annotations& annotations, LayerUse use)
      : old_(function), annotations_(annotations), is_beside_(use == LayerUse::kBeside) {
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
      result_.values.push_back(is_quantized && !is_beside_ ? result_.layers[value]
                                                           : Add(std::move(binding)));
    }
    result_.function.result = Read(old_.result, &QuantizationPlan::Tensor::replaces_output);
    return std::move(result_);
  }

 private:
  ValueId Add(Binding binding) {
    result_.function.bindings.push_back(std::move(binding));
    return result_.function.size() - 1;
  }
  ValueId Constant(const Array& array) {
    return result_.function.Add(ConstantNode{array}, {}, Type::Of(array));
  }
  ValueId Scalar(double value) {
    return Constant(Array::FromFloats(DType::kFloat32, {}, {&value, 1}));
  }

  ValueId Read(ValueId value, bool QuantizationPlan::Tensor::* is_replaced) {
    const auto found = annotations_.plan.tensors.find(value);
    const bool rounds =
        !is_beside_ && found != annotations_.plan.tensors.end() && found->second.*is_replaced;
    return rounds ? Rounded(value) : result_.values[value];
  }

  std::optional<ValueId> ScaleOfChannels(ValueId value) {
    const auto found = annotations_.factors.find(value);
    if (found == annotations_.factors.end()) return std::nullopt;
    std::vector<double> scales = found->second;
    for (double& scale : scales) scale *= annotations_.tensors.at(value).scale;
    return Constant(
        Along(*annotations_.plan.tensors.at(value).uneven_axis, old_[value].type.rank(), scales));
  }

  // Each user dequantises for itself, so that the bytes are what they share.
  ValueId Rounded(ValueId value) {
    const Type& type = old_[value].type;
    const Quantization& quantization = annotations_.tensors.at(value);
    const ValueId scale = Scalar(quantization.scale);
    const ValueId zero = Scalar(quantization.zero);
    const auto [bytes, is_new] = bytes_.try_emplace(value);
    if (is_new) {
      bytes->second = result_.function.Add(
          CallNode{Op::kQuantize, {{"out_dtype", DType::kUInt8}}},
          {result_.values[value], ScaleOfChannels(value).value_or(scale), zero},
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

AnnotatedFunction Annotate(const Function& function, const Annotations& annotations, LayerUse use) {
  return Annotator(function, annotations, use).Run();
}

}  // namespace hone::quantize
