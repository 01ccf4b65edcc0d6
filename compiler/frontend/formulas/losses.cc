#include "compiler/frontend/formulas/losses.h"

#include "support/status.h"

namespace hone::frontend {

Term LikelihoodLoss(const Term& logarithms, const Term& labels, const LossSettings& settings) {
  if (!logarithms.ok() || !labels.ok()) return logarithms.ok() ? labels : logarithms;
  if (logarithms->rank() < 2)
    return {labels.writer(), InvalidError("its input must have rank 2 or more")};
  const auto& [class_weights, ignored, reduction] = settings;
  const Term wide = labels.Cast(DType::kInt64);
  const Term classes = (ignored ? wide.Equals(*ignored).Choose(0, wide) : wide)
                           .Within(0, logarithms->sizes()[1], "the label");
  const Term picked = logarithms.Gather(1, classes.Unsqueeze(1)).Reshape(labels->sizes());
  Term weights = class_weights ? class_weights->LookUp(0, classes, "the label")
                               : picked.Like(1).BroadcastTo(labels->sizes());
  Term losses = -picked * weights;
  if (ignored) {
    weights = wide.Equals(*ignored).Choose(0, weights);
    losses = wide.Equals(*ignored).Choose(0, losses);
  }
  if (reduction == "none") return losses;
  return reduction == "sum" ? losses.Apply(Op::kSum)
                            : losses.Apply(Op::kSum) / weights.Apply(Op::kSum);
}

}  // namespace hone::frontend
