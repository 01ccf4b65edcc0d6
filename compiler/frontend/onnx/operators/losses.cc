// The losses of a classifier.

#include "compiler/frontend/formulas/losses.h"

#include <string>

#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// `logarithms` is [batch, classes, rest...].
ValueOr LossOf(NodeWriter& node, const Term& logarithms) {
  const auto* ignored = node.Find<int64_t>("ignore_index");
  return LikelihoodLoss(logarithms, node.In(1),
                        {.weights = node.HasInput(2) ? std::optional(node.In(2)) : std::nullopt,
                         .ignored = ignored != nullptr ? std::optional(*ignored) : std::nullopt,
                         .reduction = node.String("reduction", "mean")});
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
