// The common losses.

#include "compiler/frontend/formulas/losses.h"

#include "compiler/frontend/formulas/activations.h"
#include "compiler/frontend/torch/operators.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

std::string ReductionOf(const AtenCall& call) {
  return std::vector<std::string>{"none", "mean", "sum"}.at(call.Int("reduction", 1));
}

Value Summarized(AtenCall& call, const Term& losses) {
  const Term weighted = call.Has("weight") ? losses * call.Operand("weight") : losses;
  return ReductionOf(call) == "none" ? weighted
                                     : weighted.Apply(ReductionOf(call) == "sum" ? kSum : kMean);
}

Value ClassLoss(AtenCall& call) {
  const Term labels = call.In("target");
  RefuseIf(IsFloat(labels->dtype()) || call.Float("label_smoothing", 0) != 0, "soft labels");
  const bool is_single = RankOf(call.self()) == 1;
  const Term scores = is_single ? call.self().Unsqueeze(0) : call.self();
  const Term logarithms =
      call.op() == "cross_entropy_loss" ? scores.Apply(kLogSoftmax, {{"axis", 1}}) : scores;
  constexpr int64_t kUsuallyIgnored = -100;
  return LikelihoodLoss(
      logarithms, is_single ? labels.Reshape({1}) : labels,
      {.weights = call.Has("weight") ? std::optional(call.In("weight")) : std::nullopt,
       .ignored = call.Int("ignore_index", kUsuallyIgnored),
       .reduction = ReductionOf(call)});
}

Value DistanceLoss(AtenCall& call) {
  const Term error = (call.Operand(0) - call.Operand("target")).Apply(kAbs);
  if (call.op() == "mse_loss") return Summarized(call, error * error);
  const double bend =
      call.op() == "l1_loss" ? 0 : call.Float(call.Has("delta") ? "delta" : "beta", 1);
  const Term smooth =
      bend == 0 ? error : (error < bend).Choose(error * error * (0.5 / bend), error - bend / 2);
  return Summarized(call, call.op() == "huber_loss" ? smooth * bend : smooth);
}

Value BinaryLoss(AtenCall& call) {
  const Term x = call.Operand(0);
  const Term target = call.Operand("target");
  if (call.op().ends_with("logits"))
    return Summarized(call, target * call.Operand("pos_weight", 1) * SoftRectified(-x) +
                                (1 - target) * SoftRectified(x));
  constexpr double kLeastLogarithm = -100;
  const auto bounded = [&](const Term& logarithm) {
    return logarithm.With(kMaximum, kLeastLogarithm);
  };
  return Summarized(call,
                    (target - 1) * bounded(LogOfOnePlus(-x)) - target * bounded(x.Apply(kLog)));
}

}  // namespace

std::vector<AtenOperator> Losses() {
  return {
      {"cross_entropy_loss nll_loss nll_loss_nd nll_loss_forward nll_loss2d_forward", ClassLoss,
       "target weight reduction ignore_index label_smoothing"},
      {"mse_loss l1_loss smooth_l1_loss huber_loss", DistanceLoss, "target reduction beta delta"},
      {"binary_cross_entropy binary_cross_entropy_with_logits", BinaryLoss,
       "target weight pos_weight reduction"},
  };
}

}  // namespace hone::frontend::torch
