// The standard's attention and rotary embedding.

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "compiler/frontend/formulas/attention_parts.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// An input of rank 3 has its heads side by side.
Term InputByHead(NodeWriter& node, int index, std::string_view count_name) {
  if (node.input(index).rank() == 4) return node.In(index);
  const absl::StatusOr<int64_t> count = node.Positive(count_name);
  return count.ok() ? SplitHeads(node.In(index), *count) : node.Of(count.status());
}

// What is added to the scores, in a shape that broadcasts to theirs: a mask's own values, and minus
// infinity for a key that a query may not see.
struct Bias {
  std::optional<Term> values;
  bool may_hide_a_row = false;
};

absl::StatusOr<Bias> BiasOf(NodeWriter& node, const TypedValue& scores) {
  const Size& queries = scores.sizes()[2];
  const Size& keys = scores.sizes()[3];
  const Term zero = node.Of(scores).Like(0);
  Bias bias = {.may_hide_a_row = node.HasInput(3) || node.HasInput(6)};
  if (node.HasInput(3)) {
    // A mask may stop short of the last keys, which hides them.
    HONE_RETURN_IF_ERROR(node.ExpectRank(3, 1, 4));
    const TypedValue& mask = node.input(3);
    const Term given = mask.dtype() == DType::kBool ? node.In(3).Choose(zero, kHidden)
                                                    : node.In(3).Cast(scores.dtype());
    bias.values = given.Pad(mask.rank() - 1, 0, Max(keys - mask.sizes().back(), 0), kHidden);
  }
  const auto keep = [&](const Term& is_seen) {
    bias.values = is_seen.Choose(bias.values.value_or(zero), kHidden);
  };
  // The number of keys before the first query.
  HONE_RETURN_IF_ERROR(node.ExpectRank(4, 4));
  Term before =
      node.Of(node.SizeScalar(DType::kInt64, node.HasInput(4) ? node.input(4).sizes()[2] : 0));
  if (node.HasInput(6)) {
    if (node.HasInput(4)) return InvalidError("it has both a past and nonpad_kv_seqlen");
    const Term lengths = node.In(6).Within(0, keys + 1, "nonpad_kv_seqlen").AlongAxis(0, 4);
    keep(Count(node, keys) < lengths);
    before = lengths - queries;
  }
  const int64_t left = node.Int("left_window_size", -1);
  const int64_t right = node.Flag("is_causal") ? 0 : node.Int("right_window_size", -1);
  if (left < -1 || right < -1) return InvalidError("a window's size must be -1 or more");
  if (right >= 0) keep(IsVisible(node, queries, keys, before + std::min(right, kMaxElements)));
  if (left >= 0) keep(~IsVisible(node, queries, keys, before - (std::min(left, kMaxElements) + 1)));
  bias.may_hide_a_row |= left >= 0;
  return bias;
}

ValueOr Attention(NodeWriter& node) {
  if (node.HasInput(4) != node.HasInput(5))
    return InvalidError("it needs both past_key and past_value, or neither");
  const auto with_past = [&](int index, int past) {
    const Term present = InputByHead(node, index, "kv_num_heads");
    return node.HasInput(past) ? Concatenate({node.In(past), present}, 2) : present;
  };
  const Term keys = with_past(1, 4);
  const Term values = with_past(2, 5);
  const auto* scale = node.Find<double>("scale");
  const Term scores = ScoresOf(InputByHead(node, 0, "q_num_heads"), keys,
                               scale != nullptr ? std::optional(*scale) : std::nullopt);
  HONE_RETURN_IF_ERROR(scores.status());
  const DType type = scores->dtype();
  const double cap = node.Float("softcap", 0);
  const Term capped = cap > 0 ? (scores / cap).Apply(kTanh) * cap : scores;
  HONE_ASSIGN_OR_RETURN(const Bias bias, BiasOf(node, *scores));
  const Term masked = bias.values ? capped + *bias.values : capped;
  HONE_ASSIGN_OR_RETURN(const DType precision, node.ElementType("softmax_precision", type));
  Term weights = masked.Cast(precision).Apply(kSoftmax).Cast(type);
  if (bias.values && bias.may_hide_a_row) {
    // A query that sees no key gives zeros.
    weights = bias.values->Equals(kHidden).Reduce(kAll, {-1}, true).Choose(0, weights);
  }
  const Term result = WeightedValues(weights, values.Cast(type));
  const std::array<ValueOr, 4> steps = {scores, capped, masked, weights};
  return node.Tuple({node.input(0).rank() == 3 ? MergeHeads(result) : result, keys, values,
                     steps[node.Int("qk_matmul_output_mode", 0)]});
}

ValueOr RotaryEmbedding(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 2, 3));
  HONE_RETURN_IF_ERROR(node.ExpectRank(2, 2, 3));
  const auto angles = [&](int index) {
    const Term all =
        node.HasInput(3) ? node.In(index).LookUp(0, node.In(3), "the position") : node.In(index);
    return node.Flag("rotary_embedding_dim")
               ? node.Of(node.Call(
                     kStridedSlice, {all},
                     {{"axes", Ints{-1}}, {"end", Ints{node.Int("rotary_embedding_dim", 0) / 2}}}))
               : all;
  };
  const Term result =
      Rotate(InputByHead(node, 0, "num_heads"), angles(1), angles(2), node.Flag("interleaved"));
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
        {"left_window_size", kInt},
        {"right_window_size", kInt},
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

}  // namespace hone::frontend
