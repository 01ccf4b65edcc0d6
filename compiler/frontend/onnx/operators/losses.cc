// The losses of a classifier.

#include <string>

#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// `logarithms` is [batch, classes, rest...].
ValueOr LossOf(NodeWriter& node, const Term& logarithms) {
  const Term labels = node.In(1).Cast(DType::kInt64);
  const auto* ignored = node.Find<int64_t>("ignore_index");
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2, kMaxRank));
  const Term classes = (ignored != nullptr ? labels.Equals(*ignored).Choose(0, labels) : labels)
                           .Within(0, node.input(0).sizes()[1], "the label");
  const Term picked = logarithms.Gather(1, classes.Unsqueeze(1)).Reshape(node.input(1).sizes());
  Term weights = node.HasInput(2) ? node.In(2).LookUp(0, classes, "the label")
                                  : picked.Like(1).BroadcastTo(node.input(1).sizes());
  Term losses = -picked * weights;
  if (ignored != nullptr) {
    weights = labels.Equals(*ignored).Choose(0, weights);
    losses = labels.Equals(*ignored).Choose(0, losses);
  }
  const std::string reduction = node.String("reduction", "mean");
  if (reduction == "none") return losses;
  return reduction == "sum" ? losses.Apply(kSum) : losses.Apply(kSum) / weights.Apply(kSum);
}

ValueOr NegativeLogLikelihood(NodeWriter& node) { return LossOf(node, node.In(0)); }

ValueOr SoftmaxCrossEntropy(NodeWriter& node) {
  const Term logarithms = node.In(0).Apply(kLogSoftmax, {{"axis", 1}});
  return node.Tuple({LossOf(node, logarithms), logarithms});
}

}  // namespace

std::vector<OnnxOperator> OnnxLosses() {
  const std::vector<OnnxAttributeRule> rules = {{"ignore_index", kInt},
                                                {"reduction", kString, "none sum mean"}};
  return {
      {"NegativeLogLikelihoodLoss", InFloat32<NegativeLogLikelihood>, 2, 3, rules},
      {"SoftmaxCrossEntropyLoss", InFloat32<SoftmaxCrossEntropy>, 2, 3, rules, 2},
  };
}

}  // namespace hone::frontend
