// The activations.

#include "compiler/frontend/formulas/activations.h"

#include "compiler/frontend/torch/operators.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Value HardTanh(AtenCall& call) {
  const bool is_relu6 = call.op() == "relu6";
  return call.Operand(0).Clamp(call.Operand("min_val", is_relu6 ? 0 : -1),
                               call.Operand("max_val", is_relu6 ? 6 : 1));
}

Value LeakyRelu(AtenCall& call) {
  RefuseIf(call.Flag("training"), "training");
  const double slope = call.op() == "rrelu"
                           ? (call.Float("lower", 1.0 / 8) + call.Float("upper", 1.0 / 3)) / 2
                           : call.Float("negative_slope", 0.01);
  return call.Operand(0).Apply(kLeakyRelu, {{"alpha", slope}});
}

Value PRelu(AtenCall& call) {
  const Term x = call.Operand(0);
  Term slope = call.Operand("weight");
  if (call.op() == "prelu")
    slope = ShapeOf(slope).Product() == 1 || RankOf(x) < 2 ? slope.Reshape({})
                                                           : slope.AlongAxis(1, RankOf(x));
  return BelowZero(x, x * slope);
}

Value Elu(AtenCall& call) {
  const Term x = call.Operand(0);
  const bool is_selu = call.op() == "selu";
  const double alpha = call.Float("alpha", is_selu ? 1.6732632423543772 : 1);
  const double scale = call.Float("scale", is_selu ? 1.0507009873554805 : 1);
  const double steepness = call.op() == "celu" ? 1 / alpha : call.Float("input_scale", 1);
  const Term unit = ExponentialUnit(x, steepness == 1 ? x : x * steepness, alpha);
  return scale == 1 ? unit : unit * scale;
}

Value Gelu(AtenCall& call) {
  return call.Text("approximate") == "tanh" ? GeluByTanh(call.Operand(0))
                                            : call.Gelu(call.Operand(0));
}

Value Softplus(AtenCall& call) {
  const double beta = call.Float("beta", 1);
  const Term x = call.Operand(0);
  return (x * beta > call.Float("threshold", 20)).Choose(x, SoftRectified(x * beta) / beta);
}

Value Shrink(AtenCall& call) {
  const double bound = call.Float("lambd", 0.5);
  const Term x = call.Operand(0);
  return x.Apply(kIsNan).Choose(x, Shrunk(x, bound, call.op() == "softshrink" ? bound : 0));
}

Value Threshold(AtenCall& call) {
  return (call.Operand(0) <= call.Operand("threshold"))
      .Choose(call.Operand("value"), call.Operand(0));
}

Value GatedLinearUnit(AtenCall& call) {
  const int64_t axis = call.Axis("dim", -1);
  const Size half = FloorDiv(ShapeOf(call.self()).at(axis), 2);
  return call.self().Part(axis, 0, half) * call.self().Part(axis, half, half).Apply(kSigmoid);
}

template <Op kOp>
Value Softmax(AtenCall& call) {
  const int64_t axis = call.Axis("dim");
  const Term x = call.Vector().Cast(call.work_type());
  const Term shares = x.Apply(kOp, {{"axis", axis}});
  return call.op() == "_safe_softmax"
             ? x.Equals(-HUGE_VAL).Reduce(kAll, {axis}, true).Choose(0, shares)
             : shares;
}

Value Dropout(AtenCall& call) {
  RefuseIf(call.Flag("train", true) && call.Float("p") != 0,
           "training; call eval() before exporting");
  if (call.op() != "native_dropout") return call.self();
  return std::vector{call.self(), call.Filled(ShapeOf(call.self()), 1)};
}

Term Unchanged(AtenCall& /*call*/, const Term& elements) { return elements; }

}  // namespace

std::vector<AtenOperator> Activations() {
  using enum AtenOperator::Kind;
  return {
      {"relu", OfOne<kRelu>},
      {"sigmoid special_expit", OfOne<kSigmoid>},
      {"tanh", OfOne<kTanh>},
      {"hardtanh relu6", HardTanh, "min_val max_val"},
      {"leaky_relu rrelu", LeakyRelu, "negative_slope lower upper training"},
      {"prelu _prelu_kernel", PRelu, "weight"},
      {"elu selu celu", Elu, "alpha scale input_scale"},
      {"gelu", Gelu, "approximate"},
      {"silu",
       [](AtenCall& call) -> Value { return call.Operand(0) * call.Operand(0).Apply(kSigmoid); }},
      {"mish",
       [](AtenCall& call) -> Value {
         return call.Operand(0) * SoftRectified(call.Operand(0)).Apply(kTanh);
       }},
      {"hardsigmoid", [](AtenCall& call) -> Value { return UnitRamp(call.Operand(0)); }},
      {"hardswish",
       [](AtenCall& call) -> Value { return call.Operand(0) * UnitRamp(call.Operand(0)); }},
      {"softplus", Softplus, "beta threshold"},
      {"log_sigmoid log_sigmoid_forward",
       [](AtenCall& call) -> Value { return -SoftRectified(-call.Operand(0)); }},
      {"softshrink hardshrink", Shrink, "lambd"},
      {"threshold", Threshold, "threshold value"},
      {"glu", GatedLinearUnit, "dim"},
      {"softmax _softmax _safe_softmax special_softmax", Softmax<kSoftmax>, "dim half_to_float"},
      {"log_softmax _log_softmax special_log_softmax", Softmax<kLogSoftmax>, "dim half_to_float"},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", Dropout, "p train", kView,
       Unchanged},
      {"native_dropout", Dropout, "p train"},
  };
}

}  // namespace hone::frontend::torch
