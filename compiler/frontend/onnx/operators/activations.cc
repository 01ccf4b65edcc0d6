// The activations that are not a single core operator under another name.

#include <cmath>
#include <limits>
#include <numbers>
#include <string_view>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/dtype.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

double LargestFinite(DType type) {
  if (type == DType::kFloat16) return 0x1.ffcp15;
  if (type == DType::kBFloat16) return 0x1.fep127;
  if (type == DType::kFloat32) return std::numeric_limits<float>::max();
  return std::numeric_limits<double>::max();
}

// The bounds were attributes before opset 11. An omitted one is the type's finite extreme.
ValueOr Clip(NodeWriter& node) {
  ValueOr result = node.input(0);
  const DType type = result->dtype();
  const auto bound = [&](Op op, int index, std::string_view name, double sign) {
    if (node.HasInput(index)) {
      result = node.Call(op, {result, node.Reshape(node.input(index), {})});
    } else if (IsFloat(type) || node.Find<double>(name) != nullptr) {
      result = node.Call(op, {result, node.Float(name, sign * LargestFinite(type))});
    }
  };
  bound(Op::kMaximum, 1, "min", -1);
  bound(Op::kMinimum, 2, "max", 1);
  return result;
}

// The input where it is not negative, and `negative` elsewhere.
ValueOr BelowZero(NodeWriter& node, const ValueOr& negative) {
  const TypedValue& x = node.input(0);
  return node.Call(Op::kWhere, {node.Call(Op::kLess, {x, 0.0}), negative, x});
}

ValueOr LeakyRelu(NodeWriter& node) {
  return node.Call(Op::kLeakyRelu, {node.input(0)}, {{"alpha", node.Float("alpha", 0.01)}});
}

ValueOr PRelu(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  ValueOr slope = node.input(1);
  // Before opset 7, a vector of slopes lay along the channels.
  if (node.opset() < 7 && slope->rank() == 1 && x.rank() > 1)
    slope = node.AlongAxis(slope, 1, x.rank());
  return BelowZero(node, node.Call(Op::kMultiply, {x, slope}));
}

// alpha * (exp(exponent) - 1) below zero.
ValueOr ExponentialUnit(NodeWriter& node, const ValueOr& exponent, double alpha) {
  const ValueOr decay = node.Call(Op::kSubtract, {node.Call(Op::kExp, {exponent}), 1.0});
  return BelowZero(node, node.Call(Op::kMultiply, {decay, alpha}));
}

ValueOr Elu(NodeWriter& node) {
  return ExponentialUnit(node, node.input(0), node.Float("alpha", 1));
}

ValueOr Celu(NodeWriter& node) {
  const double alpha = node.Float("alpha", 1);
  return ExponentialUnit(node, node.Call(Op::kDivide, {node.input(0), alpha}), alpha);
}

ValueOr Selu(NodeWriter& node) {
  const bool old = node.opset() < 6;
  const ValueOr elu =
      ExponentialUnit(node, node.input(0), node.Float("alpha", old ? 1.6732 : 1.67326319));
  return node.Call(Op::kMultiply, {elu, node.Float("gamma", old ? 1.0507 : 1.05070102)});
}

ValueOr Gelu(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  if (node.String("approximate", "none") == "none") return node.Gelu(x);
  const double scale = std::sqrt(2 / std::numbers::pi);
  const ValueOr square = node.Call(Op::kMultiply, {x, x});
  const ValueOr factor =
      node.Call(Op::kAdd, {node.Call(Op::kMultiply, {square, 0.044715 * scale}), scale});
  const ValueOr tanh = node.Call(Op::kTanh, {node.Call(Op::kMultiply, {x, factor})});
  return node.Call(Op::kMultiply,
                   {node.Call(Op::kMultiply, {x, 0.5}), node.Call(Op::kAdd, {tanh, 1.0})});
}

ValueOr UnitRamp(NodeWriter& node, double slope, double offset) {
  const ValueOr line =
      node.Call(Op::kAdd, {node.Call(Op::kMultiply, {node.input(0), slope}), offset});
  return node.Call(Op::kClip, {line}, {{"a_min", 0.0}, {"a_max", 1.0}});
}

ValueOr HardSigmoid(NodeWriter& node) {
  return UnitRamp(node, node.Float("alpha", 0.2), node.Float("beta", 0.5));
}

ValueOr HardSwish(NodeWriter& node) {
  return node.Call(Op::kMultiply, {node.input(0), UnitRamp(node, 1.0 / 6, 0.5)});
}

ValueOr Swish(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  const ValueOr scaled = node.Call(Op::kMultiply, {x, node.Float("alpha", 1)});
  return node.Call(Op::kMultiply, {x, node.Call(Op::kSigmoid, {scaled})});
}

template <ValueOr (*kGate)(NodeWriter&)>
ValueOr Gated(NodeWriter& node) {
  return node.Call(Op::kMultiply, {kGate(node), node.input(1)});
}

// As max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
ValueOr Softplus(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  const ValueOr decay = node.Call(Op::kExp, {node.Call(Op::kNegative, {node.Call(Op::kAbs, {x})})});
  return node.Call(Op::kAdd, {node.Call(Op::kRelu, {x}),
                              node.Call(Op::kLog, {node.Call(Op::kAdd, {decay, 1.0})})});
}

ValueOr Mish(NodeWriter& node) {
  return node.Call(Op::kMultiply, {node.input(0), node.Call(Op::kTanh, {Softplus(node)})});
}

ValueOr Softsign(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  return node.Call(Op::kDivide, {x, node.Call(Op::kAdd, {node.Call(Op::kAbs, {x}), 1.0})});
}

ValueOr ThresholdedRelu(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  return node.Call(Op::kWhere, {node.Call(Op::kGreater, {x, node.Float("alpha", 1)}), x, 0.0});
}

ValueOr Shrink(NodeWriter& node) {
  const DType type = node.input(0).dtype();
  const Term x = node.In(0).Cast(IsFloat(type) ? type : DType::kFloat64);
  const double bias = node.Float("bias", 0);
  const double bound = node.Float("lambd", 0.5);
  return (x < -bound).Choose(x + bias, (x > bound).Choose(x - bias, 0)).Cast(type);
}

}  // namespace

std::vector<OnnxOperator> OnnxActivations() {
  const OnnxAttributeRule alpha = {"alpha", kFloat};
  return {
      {"Celu", InFloat32<Celu>, 1, 1, {alpha}},
      {"Clip", Clip, 1, 3, {{"min", kFloat}, {"max", kFloat}}},
      {"Elu", InFloat32<Elu>, 1, 1, {alpha}},
      {"GeGLU", InFloat32<Gated<Gelu>>, 2, 2, {{"approximate", kString, "none tanh"}}},
      {"Gelu", InFloat32<Gelu>, 1, 1, {{"approximate", kString, "none tanh"}}},
      {"HardSigmoid", InFloat32<HardSigmoid>, 1, 1, {alpha, {"beta", kFloat}}},
      {"HardSwish", InFloat32<HardSwish>},
      {"LeakyRelu", LeakyRelu, 1, 1, {alpha}},
      {"Mish", InFloat32<Mish>},
      {"PRelu", PRelu, 2},
      {"Selu", InFloat32<Selu>, 1, 1, {alpha, {"gamma", kFloat}}},
      {"Shrink", Shrink, 1, 1, {{"bias", kFloat}, {"lambd", kFloat}}},
      {"Softplus", InFloat32<Softplus>},
      {"Softsign", InFloat32<Softsign>},
      {"SwiGLU", InFloat32<Gated<Swish>>, 2, 2, {alpha}},
      {"Swish", InFloat32<Swish>, 1, 1, {alpha}},
      {"ThresholdedRelu", ThresholdedRelu, 1, 1, {alpha}},
  };
}

}  // namespace hone::frontend
