// The activations that are not a single core operator under another name.

#include "compiler/frontend/formulas/activations.h"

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

ValueOr LeakyRelu(NodeWriter& node) {
  return node.Call(Op::kLeakyRelu, {node.input(0)}, {{"alpha", node.Float("alpha", 0.01)}});
}

ValueOr PRelu(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  ValueOr slope = node.input(1);
  // Before opset 7, a vector of slopes lay along the channels.
  if (node.opset() < 7 && slope->rank() == 1 && x.rank() > 1)
    slope = node.AlongAxis(slope, 1, x.rank());
  return BelowZero(node.In(0), node.In(0) * slope);
}

ValueOr Elu(NodeWriter& node) {
  return ExponentialUnit(node.In(0), node.In(0), node.Float("alpha", 1));
}

ValueOr Celu(NodeWriter& node) {
  const double alpha = node.Float("alpha", 1);
  return ExponentialUnit(node.In(0), node.In(0) / alpha, alpha);
}

ValueOr Selu(NodeWriter& node) {
  const bool old = node.opset() < 6;
  const ValueOr elu =
      ExponentialUnit(node.In(0), node.In(0), node.Float("alpha", old ? 1.6732 : 1.67326319));
  return node.Call(Op::kMultiply, {elu, node.Float("gamma", old ? 1.0507 : 1.05070102)});
}

ValueOr Gelu(NodeWriter& node) {
  return node.String("approximate", "none") == "none" ? node.Gelu(node.input(0))
                                                      : GeluByTanh(node.In(0));
}

ValueOr HardSigmoid(NodeWriter& node) {
  return UnitRamp(node.In(0), node.Float("alpha", 0.2), node.Float("beta", 0.5));
}

ValueOr HardSwish(NodeWriter& node) { return node.In(0) * UnitRamp(node.In(0)); }

ValueOr Swish(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  const ValueOr scaled = node.Call(Op::kMultiply, {x, node.Float("alpha", 1)});
  return node.Call(Op::kMultiply, {x, node.Call(Op::kSigmoid, {scaled})});
}

template <ValueOr (*kGate)(NodeWriter&)>
ValueOr Gated(NodeWriter& node) {
  return node.Call(Op::kMultiply, {kGate(node), node.input(1)});
}

ValueOr Softplus(NodeWriter& node) { return SoftRectified(node.In(0)); }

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
  return Shrunk(x, node.Float("lambd", 0.5), node.Float("bias", 0)).Cast(type);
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
