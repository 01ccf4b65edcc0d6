// The layers that ONNX Runtime's optimiser fuses. They are taken apart, and the passes fuse anew.

#include <string>

#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/onnx/operators/window.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

Term Plus(NodeWriter& node, const Term& x, int index) {
  return node.HasInput(index) ? x + node.In(index) : x;
}

ValueOr MicrosoftGelu(NodeWriter& node) { return node.As("Gelu", {Plus(node, node.In(0), 1)}); }

ValueOr FastGelu(NodeWriter& node) {
  return node.As("Gelu", {Plus(node, node.In(0), 1)}, {{"approximate", std::string("tanh")}});
}

ValueOr QuickGelu(NodeWriter& node) {
  return node.As("Swish", {node.In(0)}, {{"alpha", node.Float("alpha", 1.702F)}});
}

// With the first three inputs, as far as they are there.
Term Unfused(NodeWriter& node, std::string_view op) {
  if (node.HasInput(2)) return node.As(op, {node.In(0), node.In(1), node.In(2)});
  return node.As(op, {node.In(0), node.In(1)});
}

ValueOr FusedConv(NodeWriter& node) {
  const std::string activation = node.String("activation", "Identity");
  const auto values = node.Get<std::vector<double>>("activation_params", {});
  const std::vector<std::string> names = activation == "Clip"
                                             ? std::vector<std::string>{"min", "max"}
                                             : std::vector<std::string>{"alpha", "beta"};
  std::vector<OnnxAttribute> parameters;
  for (size_t i = 0; i < std::min(values.size(), names.size()); ++i)
    parameters.push_back({names[i], values[i]});
  return node.As(activation, {Plus(node, Unfused(node, "Conv"), 3)}, parameters);
}

// The product's own alpha and beta must not reach the activation.
ValueOr FusedGemm(NodeWriter& node) {
  const std::string activation = node.String("activation", "Identity");
  const double alpha = activation == "LeakyRelu" ? 0.01 : activation == "HardSigmoid" ? 0.2 : 1;
  return node.As(activation, {Unfused(node, "Gemm")},
                 {{"alpha", node.Float("activation_alpha", alpha)},
                  {"beta", node.Float("activation_beta", 0.5)}});
}

// A transposed batch has the rows' axis first, before those of the batch.
ValueOr FusedMatMul(NodeWriter& node) {
  const auto factor = [&](int index, const std::string& letter) {
    const int64_t rank = node.input(index).rank();
    if (rank < 2) return node.In(index);
    return node.In(index)
        .MoveAxis(node.Flag("transBatch" + letter) ? 0 : rank - 2, rank - 2)
        .MoveAxis(rank - 2, node.Flag("trans" + letter) ? rank - 1 : rank - 2);
  };
  const Term product = node.As("MatMul", {factor(0, "A"), factor(1, "B")});
  return node.Float("alpha", 1) == 1 ? product : product * node.Float("alpha", 1);
}

Term Normalized(NodeWriter& node, std::string_view op, const Term& x, int scale,
                std::optional<int> shift) {
  const std::vector<OnnxAttribute> epsilon = {{"epsilon", node.Float("epsilon", 1e-12F)}};
  if (shift && node.HasInput(*shift))
    return node.As(op, {x, node.In(scale), node.In(*shift)}, epsilon);
  return node.As(op, {x, node.In(scale)}, epsilon);
}

// The last output is the sum itself. The two before it are for training.
template <bool kIsSimplified>
ValueOr SkipNormalization(NodeWriter& node) {
  if (node.HasOutput(1) || node.HasOutput(2)) return UnsupportedError("the statistics as outputs");
  const Term sum = Plus(node, node.In(0), kIsSimplified ? 3 : 4) + node.In(1);
  const Term result = kIsSimplified ? Normalized(node, "RMSNormalization", sum, 2, std::nullopt)
                                    : Normalized(node, "LayerNormalization", sum, 2, 3);
  return node.Tuple({result, sum, sum, sum});
}

Term KeptTokens(NodeWriter& node) {
  const Term mask = node.InOr(7, node.Scalar(DType::kInt32, 0)).BroadcastTo(node.input(0).sizes());
  return mask.Equals(1).Cast(DType::kInt32).Reduce(kSum, {1});
}

ValueOr EmbedLayerNormalization(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2));
  const Sizes& shape = node.input(0).sizes();
  Term sum = node.In(2).LookUp(0, node.In(0)) +
             node.In(3).LookUp(0, node.InOr(8, Count(node, shape[1])), "the position");
  if (node.HasInput(1)) sum = sum + node.In(4).LookUp(0, node.In(1), "the segment");
  return node.Tuple({Normalized(node, "LayerNormalization", sum, 5, 6), KeptTokens(node), sum});
}

// Each of the five tables has a scale six inputs on, and a zero point five after that. Rows are
// taken first, so that the tables stay bytes.
ValueOr QEmbedLayerNormalization(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2));
  const auto real = [&](int table, const Term& x) {
    return (x.Cast(DType::kFloat32) - node.In(table + 11).Cast(DType::kFloat32)) *
           node.In(table + 6);
  };
  const Term positions = Count(node, node.input(0).sizes()[1]);
  Term sum = real(2, node.In(2).LookUp(0, node.In(0))) +
             real(3, node.In(3).LookUp(0, positions, "the position"));
  if (node.HasInput(1)) sum = sum + real(4, node.In(4).LookUp(0, node.In(1), "the segment"));
  return node.Tuple({node.As("LayerNormalization", {sum, real(5, node.In(5)), real(6, node.In(6))},
                             {{"epsilon", node.Float("epsilon", 1e-12F)}}),
                     KeptTokens(node)});
}

}  // namespace

std::vector<OnnxOperator> OnnxMicrosoftFusions() {
  const OnnxAttributeRule alpha = {"alpha", kFloat};
  const OnnxAttributeRule epsilon = {"epsilon", kFloat};
  return {
      {"com.microsoft.BiasGelu", MicrosoftGelu, 2},
      {"com.microsoft.EmbedLayerNormalization",
       InFloat32<EmbedLayerNormalization>,
       1,
       9,
       {epsilon, {"mask_index_type", kInt}},
       3},
      {"com.microsoft.FastGelu", FastGelu, 1, 2},
      {"com.microsoft.FusedConv", FusedConv, 2, 4,
       WithWindow(
           {{"activation", kString, "Relu Tanh Sigmoid LeakyRelu Clip HardSigmoid HardSwish"},
            {"activation_params", kFloats},
            {"group", kInt}})},
      {"com.microsoft.FusedGemm",
       FusedGemm,
       2,
       3,
       {{"activation", kString,
         "Relu Tanh Sigmoid LeakyRelu Elu HardSigmoid Softplus Softsign ThresholdedRelu"},
        {"activation_alpha", kFloat},
        {"activation_beta", kFloat},
        alpha,
        {"beta", kFloat},
        {"transA", kInt},
        {"transB", kInt}}},
      {"com.microsoft.FusedMatMul",
       FusedMatMul,
       2,
       2,
       {alpha, {"transA", kInt}, {"transB", kInt}, {"transBatchA", kInt}, {"transBatchB", kInt}}},
      {"com.microsoft.Gelu", MicrosoftGelu},
      {"com.microsoft.QEmbedLayerNormalization",
       QEmbedLayerNormalization,
       1,
       18,
       {epsilon, {"mask_index_type", kInt}},
       2},
      {"com.microsoft.QuickGelu", QuickGelu, 1, 1, {alpha}},
      {"com.microsoft.SkipLayerNormalization",
       InFloat32<SkipNormalization<false>>,
       3,
       5,
       {epsilon},
       4},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       InFloat32<SkipNormalization<true>>,
       3,
       4,
       {epsilon},
       4},
  };
}

}  // namespace hone::frontend
