// The standard's attention and rotary embedding.

#include <array>
#include <limits>

#include "compiler/frontend/onnx/attention_parts.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// An input of rank 3 has its heads side by side.
Term Heads(NodeWriter& node, int index, std::string_view count_name) {
  if (node.input(index).rank() == 4) return node.In(index);
  const absl::StatusOr<int64_t> count = node.Positive(count_name);
  return count.ok() ? SplitHeads(node.In(index), *count) : node.Of(count.status());
}

// A mask may stop short of the last keys, which hides them.
ValueOr Masked(NodeWriter& node, const TypedValue& given) {
  Term scores = node.Of(given);
  const Size& keys = given.sizes()[3];
  if (node.HasInput(3)) {
    HONE_RETURN_IF_ERROR(node.ExpectRank(3, 1, 4));
    const TypedValue& mask = node.input(3);
    const Term bias = mask.dtype() == DType::kBool ? node.In(3).Choose(scores.Like(0), kHidden)
                                                   : node.In(3).Cast(given.dtype());
    scores = scores + bias.Pad(mask.rank() - 1, 0, Max(keys - mask.sizes().back(), 0), kHidden);
  }
  if (node.Flag("is_causal")) {
    HONE_RETURN_IF_ERROR(node.ExpectRank(4, 4));
    scores =
        IsVisible(node, given.sizes()[2], keys, node.HasInput(4) ? node.input(4).sizes()[2] : 0)
            .Choose(scores, kHidden);
  }
  return node.HasInput(6) ? (Count(node, keys) < node.In(6).AlongAxis(0, 4)).Choose(scores, kHidden)
                          : scores;
}

ValueOr Attention(NodeWriter& node) {
  const auto with_past = [&](int index, int past) {
    const Term present = Heads(node, index, "kv_num_heads");
    return node.HasInput(past) ? Concatenate({node.In(past), present}, 2) : present;
  };
  const Term keys = with_past(1, 4);
  const Term values = with_past(2, 5);
  const auto* scale = node.Find<double>("scale");
  HONE_ASSIGN_OR_RETURN(const TypedValue scores,
                        ScoresOf(Heads(node, 0, "q_num_heads"), keys,
                                 scale != nullptr ? std::optional(*scale) : std::nullopt));
  const Term masked = node.Of(Masked(node, scores));
  const double cap = node.Float("softcap", 0);
  const Term capped = cap > 0 ? (masked / cap).Apply(kTanh) * cap : masked;
  HONE_ASSIGN_OR_RETURN(const DType precision,
                        node.ElementType("softmax_precision", scores.dtype()));
  const Term weights = capped.Cast(precision).Apply(kSoftmax).Cast(scores.dtype());
  const Term result = WeightedValues(weights, values.Cast(scores.dtype()));
  const std::array<ValueOr, 4> steps = {scores, masked, capped, weights};
  return node.Tuple({node.input(0).rank() == 3 ? MergeHeads(result) : result, keys, values,
                     steps[node.Int("qk_matmul_output_mode", 0)]});
}

ValueOr RotaryEmbedding(NodeWriter& node) {
  const auto angles = [&](int index) {
    const Term all = node.HasInput(3) ? node.In(index).Take(0, node.In(3)) : node.In(index);
    return node.Flag("rotary_embedding_dim")
               ? node.Of(node.Call(
                     kStridedSlice, {all},
                     {{"axes", Ints{-1}}, {"end", Ints{node.Int("rotary_embedding_dim", 0) / 2}}}))
               : all;
  };
  const Term result =
      Rotate(Heads(node, 0, "num_heads"), angles(1), angles(2), node.Flag("interleaved"));
  return node.input(0).rank() == 3 ? MergeHeads(result) : result;
}

}  // namespace

std::vector<OnnxOperator> OnnxAttention() {
  return {
      {"Attention",
       InFloat32<Attention>,
       3,
       7,
       {{"is_causal", kInt},
        {"kv_num_heads", kInt},
        {"q_num_heads", kInt},
        {"qk_matmul_output_mode", kInt, "0 1 2 3"},
        {"scale", kFloat},
        {"softcap", kFloat},
        {"softmax_precision", kInt}},
       4},
      {"RotaryEmbedding",
       InFloat32<RotaryEmbedding>,
       3,
       4,
       {{"interleaved", kInt}, {"num_heads", kInt}, {"rotary_embedding_dim", kInt}}},
  };
}

}  // namespace hone
