// Attention, and the fused layers of nn.MultiheadAttention and nn.TransformerEncoderLayer.

#include "compiler/frontend/formulas/attention_parts.h"
#include "compiler/frontend/formulas/einsum.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

// [batch, heads, length, depth], from any axes before the last three.
Term AsHeads(const Term& x) { return x.Reshape(Merged(ShapeOf(x), 0, RankOf(x) - 3)); }

Value ScaledDotProduct(AtenCall& call) {
  RefuseIf(call.Float("dropout_p", 0) != 0, "dropout; call eval() before exporting");
  const Term queries = call.Operand(0);
  const Term keys = call.Operand("key");
  const Term values = call.Operand("value");
  const Sizes shape = ShapeOf(queries);
  const int64_t rank = RankOf(queries);
  const bool is_grouped = rank > 2 && RankOf(keys) == rank &&
                          Differ(ShapeOf(keys)[rank - 3], shape[rank - 3]) &&
                          call.Flag("enable_gqa", call.op() != "scaled_dot_product_attention");
  const auto product = [&](const Term& a, const Term& b) {
    if (!is_grouped) return MatrixProduct(a, b);
    return WeightedValues(AsHeads(a), AsHeads(b))
        .Reshape(Replaced(ShapeOf(a), rank - 1, rank, {ShapeOf(b).back()}));
  };
  const Size& depth = shape.at(rank - 1);
  const Term scale =
      call.Has("scale") || depth.IsFixed()
          ? call.Operand("scale", 1 / std::sqrt(static_cast<double>(depth.Typical())))
          : queries.Like(depth).Apply(kRsqrt);
  Term scores = product(queries, Swapped(keys)) * scale;
  std::optional<Term> bias;
  if (call.Has("attn_mask")) {
    const Term mask = call.In("attn_mask");
    bias = mask->dtype() == DType::kBool ? mask.Choose(scores.Like(0), -HUGE_VAL)
                                         : call.Operand("attn_mask");
  }
  if (call.Flag("is_causal"))
    bias = IsVisible(call, shape.at(rank - 2), ShapeOf(scores).back(), 0)
               .Choose(bias.value_or(scores.Like(0)), -HUGE_VAL);
  if (bias) scores = scores + *bias;
  const Term result = product(scores.Apply(kSoftmax), values);
  if (!bias || !call.Has("attn_mask")) return result;
  // A query that sees no key gives zeros.
  return bias->Equals(-HUGE_VAL).Reduce(kAll, {-1}, /*keeps_axes=*/true).Choose(0, result);
}

// Gives the result, and the weights of each head.
std::vector<Term> MultiHead(AtenCall& call, const std::vector<Term>& inputs, int64_t heads) {
  constexpr int64_t kPaddingMask = 1;
  const Size width = call.OneSize("embed_dim");
  std::vector<Term> parts;
  for (int64_t k = 0; k < 3; ++k) {
    const Term projected = Linear(call, inputs[k], call.In("qkv_weight").Part(0, k * width, width),
                                  call.In("qkv_bias").Part(0, k * width, width));
    parts.push_back(SplitHeads(projected, heads));
  }
  Term scores = ScoresOf(parts[0], parts[1], std::nullopt);
  if (call.Has("mask")) {
    // Any value but 0 hides a key.
    const Term hides = call.In("mask").Cast(DType::kBool);
    const bool is_by_sample = call.Int("mask_type", 0) == kPaddingMask && RankOf(hides) == 2;
    scores = (is_by_sample ? hides.Unsqueeze(1).Unsqueeze(1) : hides).Choose(-HUGE_VAL, scores);
  }
  const Term weights = scores.Apply(kSoftmax);
  return {Linear(call, MergeHeads(WeightedValues(weights, parts[2])), call["proj_weight"],
                 call["proj_bias"]),
          weights};
}

Value NativeMultiHead(AtenCall& call) {
  std::vector<Term> results =
      MultiHead(call, {call.self(), call.In("key"), call.In("value")}, call.Int("num_head"));
  if (call.Flag("average_attn_weights", true)) results[1] = results[1].Reduce(kMean, {1});
  return call.Flag("need_weights", true) ? Value(results) : results[0];
}

Value EncoderLayer(AtenCall& call) {
  const auto attend = [&](const Term& x) {
    return MultiHead(call, {x, x, x}, call.Int("num_heads"))[0];
  };
  const auto feed = [&](const Term& x) {
    const Term hidden = Linear(call, x, call["ffn_weight_1"], call["ffn_bias_1"]);
    return Linear(call, call.Flag("use_gelu") ? call.Of(call.Gelu(hidden)) : hidden.Apply(kRelu),
                  call["ffn_weight_2"], call["ffn_bias_2"]);
  };
  const auto residual = [&](const Term& x, const auto& layer, const std::string& number) {
    const auto normalize = [&](const Term& y) {
      return LayerNormalized(call, y, call["norm_weight_" + number], call["norm_bias_" + number],
                             call.Float("eps"));
    };
    return call.Flag("norm_first") ? x + layer(normalize(x)) : normalize(x + layer(x));
  };
  return residual(residual(call.Operand(0), attend, "1"), feed, "2");
}

}  // namespace

std::vector<AtenOperator> Attention() {
  return {
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", ScaledDotProduct,
       "key value attn_mask dropout_p is_causal scale enable_gqa"},
      {"_native_multi_head_attention", NativeMultiHead,
       "key value embed_dim num_head qkv_weight qkv_bias proj_weight proj_bias mask need_weights "
       "average_attn_weights mask_type"},
      {"_transformer_encoder_layer_fwd", EncoderLayer,
       "embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias use_gelu norm_first eps "
       "norm_weight_1 norm_bias_1 norm_weight_2 norm_bias_2 ffn_weight_1 ffn_bias_1 ffn_weight_2 "
       "ffn_bias_2 mask mask_type"},
  };
}

}  // namespace hone::frontend::torch
