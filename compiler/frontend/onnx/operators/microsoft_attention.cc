// ONNX Runtime's forms of attention and of rotary embedding.

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/frontend/formulas/attention_parts.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

constexpr double kMaskedScore = std::numeric_limits<float>::lowest();

// A scale of 0 means the usual one.
Term Scores(const NodeWriter& node, const Term& queries, const Term& keys) {
  const double scale = node.Float("scale", 0);
  return ScoresOf(queries, keys, scale != 0 ? std::optional(scale) : std::nullopt);
}

// A mask has a flag for each key, or for each query and key. A vector has the number of keys of
// each sample, and perhaps after those the first key of each.
Term IsKept(NodeWriter& node, int index, const Sizes& scores) {
  const Term mask = node.In(index).Cast(DType::kInt64);
  const TypedValue& given = node.input(index);
  if (given.rank() == 2 || given.rank() == 3)
    return (given.rank() == 2 ? mask.Unsqueeze(1) : mask).Unsqueeze(1) > 0;
  const Term key = Count(node, scores[3]);
  if (given.sizes() == Sizes{2 * scores[0]}) {
    const Term bounds = mask.Reshape({2, scores[0], 1, 1, 1});
    return (key < bounds.At(0, 0)) & (key >= bounds.At(0, 1));
  }
  if (given.rank() != 1 || Differ(given.sizes()[0], scores[0]))
    return node.Of(UnsupportedError("a mask of shape ", ListText(given.sizes())));
  return key < mask.Reshape({scores[0], 1, 1, 1});
}

struct Heads {
  Term queries;
  Term keys;
  Term values;
};

// Gives [batch, length, heads * depth]. `past` of the keys came from a cache.
ValueOr Attend(NodeWriter& node, const Heads& heads, int mask, int bias, const Size& past) {
  Term scores = Scores(node, heads.queries, heads.keys);
  HONE_RETURN_IF_ERROR(scores.status());
  const Sizes shape = scores->sizes();
  if (node.HasInput(mask))
    scores =
        scores +
        IsKept(node, mask, shape).Choose(scores.Like(0), node.Float("mask_filter_value", -10000));
  if (node.HasInput(bias)) scores = scores + node.In(bias);
  if (node.Flag("unidirectional")) {
    Term is_seen = IsVisible(node, shape[2], shape[3], past);
    // ONNX Runtime hides no key from the last query, even if there are more new keys than queries.
    if (past + shape[2] != shape[3])
      is_seen = is_seen | Count(node, shape[2]).Equals(shape[2] - 1).Unsqueeze(1);
    scores = is_seen.Choose(scores, kMaskedScore);
  }
  return MergeHeads(WeightedValues(scores.Apply(kSoftmax), heads.values));
}

// It projects its input first. Past and present hold the keys and then the values.
ValueOr MicrosoftAttention(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 2));
  HONE_RETURN_IF_ERROR(node.ExpectRank(2, 1));
  HONE_RETURN_IF_ERROR(node.ExpectRank(4, 5));
  HONE_ASSIGN_OR_RETURN(const int64_t count, node.Positive("num_heads"));
  HONE_ASSIGN_OR_RETURN(const int64_t total,
                        FixedSize(node.input(1).sizes()[1], "a matrix of weights"));
  const Ints widths = node.IntList("qkv_hidden_sizes", Ints(3, total / 3));
  if (widths.size() != 3) return InvalidError("it needs three qkv_hidden_sizes");
  Size first = 0;
  const auto project = [&](int part) {
    Term x = node.In(0).With(kMatmul, node.In(1).Part(1, first, widths[part]));
    if (node.HasInput(2)) x = x + node.In(2).Part(0, first, widths[part]);
    first += widths[part];
    return part > 0 && node.HasInput(4)
               ? Concatenate({node.In(4).At(0, part - 1), SplitHeads(x, count)}, 2)
               : SplitHeads(x, count);
  };
  const Heads heads = {project(0), project(1), project(2)};
  const ValueOr result = Attend(node, heads, 3, 5, node.HasInput(4) ? node.input(4).sizes()[3] : 0);
  return node.HasOutput(1) ? node.Tuple({result, Stack({heads.keys, heads.values}, 0)}) : result;
}

// Attention whose projection is a product of integers.
ValueOr QAttention(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 2));
  HONE_RETURN_IF_ERROR(node.ExpectRank(8, 5));
  HONE_ASSIGN_OR_RETURN(const int64_t count, node.Positive("num_heads"));
  const auto zero = [&](int index) { return node.InOr(index, node.Scalar(DType::kInt32, 0)); };
  const Term all = SplitHeads(
      node.As("com.microsoft.MatMulIntegerToFloat",
              {node.In(0), node.In(1), node.In(3), node.In(4), zero(6), zero(7), node.In(2)}),
      3 * count);
  const auto part = [&](int index) {
    const Term x = all.Part(1, index * count, count);
    return index > 0 && node.HasInput(8) ? Concatenate({node.In(8).At(0, index - 1), x}, 2) : x;
  };
  const Heads heads = {part(0), part(1), part(2)};
  const ValueOr result = Attend(node, heads, 5, /*bias=*/node.input_count(),
                                node.HasInput(8) ? node.input(8).sizes()[3] : 0);
  return node.HasOutput(1) ? node.Tuple({result, Stack({heads.keys, heads.values}, 0)}) : result;
}

ValueOr MultiHeadAttention(NodeWriter& node) {
  if (!node.HasInput(1) || !node.HasInput(2)) return UnsupportedError("packed inputs");
  HONE_RETURN_IF_ERROR(node.ExpectRank(3, 1));
  HONE_ASSIGN_OR_RETURN(const int64_t count, node.Positive("num_heads"));
  Size first = 0;
  const auto split = [&](int part) {
    if (node.input(part).rank() != 3) return node.In(part);
    const Size width = node.input(part).sizes()[2];
    const Term x = SplitHeads(
        node.HasInput(3) ? node.In(part) + node.In(3).Part(0, first, width) : node.In(part), count);
    first += width;
    return part > 0 && node.HasInput(5 + part) ? Concatenate({node.In(5 + part), x}, 2) : x;
  };
  const Heads heads = {split(0), split(1), split(2)};
  HONE_RETURN_IF_ERROR(node.ExpectRank(6, 4));
  const Size past = node.HasInput(6) && node.input(1).rank() == 3 ? node.input(6).sizes()[2] : 0;
  return node.Tuple({Attend(node, heads, 4, 5, past), heads.keys, heads.values});
}

// One position is that of the first token.
ValueOr MicrosoftRotaryEmbedding(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3, 4));
  HONE_RETURN_IF_ERROR(node.ExpectRank(2, 2));
  const Sizes& shape = node.input(0).sizes();
  const Term positions = node.input(1).rank() == 2
                             ? node.In(1)
                             : (node.In(1).Reshape({}) + Count(node, shape.end()[-2])).Unsqueeze(0);
  const int64_t count =
      node.Flag("num_heads")
          ? node.Int("num_heads", 0)
          : FloorDiv(shape.back(), 2 * node.input(2).sizes()[1]).AsInt().value_or(0);
  return node.As("RotaryEmbedding", {node.In(0), node.In(2), node.In(3), positions},
                 {{"num_heads", count}});
}

// A token has a position in time, height and width. Each of the three turns its own section of the
// pairs: one run of them, or every third.
ValueOr MultimodalRotaryEmbedding(NodeWriter& node) {
  for (const int index : {0, 1}) HONE_RETURN_IF_ERROR(node.ExpectRank(index, 3));
  HONE_RETURN_IF_ERROR(node.ExpectRank(2, 2));
  HONE_ASSIGN_OR_RETURN(const int64_t count, node.Positive("num_heads"));
  const Ints sections = node.IntList("mrope_section", {});
  if (sections.size() != 3 ||
      std::ranges::any_of(sections, [](int64_t n) { return n < 0 || n > kMaxElements; }))
    return InvalidError("mrope_section needs three counts");
  const int64_t pairs = sections[0] + sections[1] + sections[2];
  const Term pair = Count(node, pairs);
  const auto follows = [&](int axis) {
    if (node.Flag("mrope_layout"))
      return pair.With(kFloorMod, 3).Equals(axis) & (pair < 3 * sections[axis]);
    return pair >= (axis == 1 ? sections[0] : sections[0] + sections[1]);
  };
  const auto table = [&](int index) {
    const Term rows = node.In(index).LookUp(0, node.In(1), "the position").Part(3, 0, pairs);
    return follows(2).Choose(rows.At(0, 2), follows(1).Choose(rows.At(0, 1), rows.At(0, 0)));
  };
  return MergeHeads(
      Rotate(SplitHeads(node.In(0), count), table(2), table(3), node.Flag("interleaved")));
}

constexpr int kPositions = 9;
constexpr int kGroupBias = 10;
constexpr int kSinks = 11;

// A smooth softmax has one more score, 0 or the head's sink, whose weight goes nowhere.
bool IsSmooth(const NodeWriter& node) {
  return node.Int("smooth_softmax", 0) == 1 || node.HasInput(kSinks);
}

Term GroupWeights(NodeWriter& node, const Term& scores) {
  if (!scores.ok() || !IsSmooth(node)) return scores.Apply(kSoftmax);
  const Term sinks = node.HasInput(kSinks) ? node.In(kSinks).AlongAxis(1, 4) : scores.Like(0);
  const Term top = scores.Reduce(kMax, {3}, true).With(kMaximum, sinks);
  const Term weights = (scores - top).Apply(kExp);
  return weights / (weights.Reduce(kSum, {3}, true) + (sinks - top).Apply(kExp));
}

// Each query sees the keys up to its own, which follows its sample's start.
Term AttendCausally(NodeWriter& node, const Heads& heads, const Term& starts) {
  for (const Term& x : {heads.queries, heads.keys}) {
    if (!x.ok()) return x;
  }
  const Sizes& shape = heads.queries->sizes();
  const Sizes& cache = heads.keys->sizes();
  const double cap = std::max(node.Float("softcap", 0), 0.0);
  const int64_t reach = node.Int("local_window_size", -1);
  if (!node.HasInput(kGroupBias) && !IsSmooth(node) && reach != 0 && shape[3].IsFixed() &&
      heads.queries->dtype() == DType::kFloat32) {
    const Term grouped = heads.queries.Reshape(
        {shape[0], cache[1], FloorDiv(shape[1], cache[1]), shape[2], shape[3]});
    const double scale = node.Float("scale", 0);
    return node
        .Of(node.Call(kCausalAttention, {grouped, heads.keys, heads.values, starts},
                      {{"scale", scale != 0 ? scale : 1 / std::sqrt(shape[3].value())},
                       {"softcap", cap},
                       {"window", std::clamp<int64_t>(reach, 0, kMaxElements)}}))
        .Reshape(shape);
  }
  Term scores = Scores(node, heads.queries, heads.keys);
  if (cap > 0) scores = (scores / cap).Apply(kTanh) * cap;
  if (node.HasInput(kGroupBias)) scores = scores + node.In(kGroupBias).Part(3, 0, cache[2]);
  Term is_seen = IsVisible(node, shape[2], cache[2], starts.AlongAxis(0, 4));
  if (reach >= 0)
    is_seen = is_seen & ~IsVisible(node, shape[2], cache[2], starts.AlongAxis(0, 4) - reach);
  return WeightedValues(GroupWeights(node, is_seen.Choose(scores, kMaskedScore)), heads.values);
}

// The cache has room for total_sequence_length keys, or is as long as the past. New keys go after
// those that each sample has, whose number with them is seqlens_k + 1.
ValueOr GroupQueryAttention(NodeWriter& node) {
  // A stream keeps every position instead, which gives the same results.
  if (node.Flag("sliding_window_cache") && !(node.IsKept(3) && node.IsKept(4)))
    return UnsupportedError("sliding_window_cache, unless the caches are state");
  HONE_RETURN_IF_ERROR(node.ExpectRank(kPositions, 2));
  HONE_RETURN_IF_ERROR(node.ExpectRank(kGroupBias, 4));
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3));
  HONE_RETURN_IF_ERROR(node.ExpectRank(3, 4));
  HONE_RETURN_IF_ERROR(node.ExpectRank(4, 4));
  HONE_ASSIGN_OR_RETURN(const int64_t count, node.Positive("num_heads"));
  HONE_ASSIGN_OR_RETURN(const int64_t shared, node.Positive("kv_num_heads"));
  HONE_ASSIGN_OR_RETURN(const Size total, node.OneSize(6, "total_sequence_length"));
  const Term packed = SplitHeads(node.In(0), count + 2 * shared);
  Heads heads = node.HasInput(1)
                    ? Heads{SplitHeads(node.In(0), count), SplitHeads(node.In(1), shared),
                            SplitHeads(node.In(2), shared)}
                    : Heads{packed.Part(1, 0, count), packed.Part(1, count, shared),
                            packed.Part(1, count + shared, shared)};
  const Size length = node.input(0).sizes()[1];
  const Term ends = node.In(5).Within(0, total, "seqlens_k").Cast(DType::kInt64).Flatten() + 1;
  const Term is_first_prompt = ends.Like(total).Equals(length);
  const Term starts = is_first_prompt.Choose(0, ends - length);
  if (node.Flag("do_rotary")) {
    // Of a first prompt's given positions, only the first counts.
    const Term positions =
        node.HasInput(kPositions)
            ? is_first_prompt.Choose(node.In(kPositions).At(0, 0).At(0, 0) + Count(node, length),
                                     node.In(kPositions))
            : starts.Unsqueeze(1) + Count(node, length);
    for (Term* x : {&heads.queries, &heads.keys})
      *x = Rotate(*x, node.In(7).LookUp(0, positions, "the position"),
                  node.In(8).LookUp(0, positions, "the position"), node.Flag("rotary_interleaved"));
  }
  const auto cached = [&](int past, const Term& x) {
    const Term before = node.HasInput(past) ? node.In(past) : x.Part(2, 0, 0);
    return node.Of(node.Call(kUpdateCache, {before, x, starts}, {{"length", total}}));
  };
  const Term keys = cached(3, heads.keys);
  const Term values = cached(4, heads.values);
  heads = {heads.queries, keys.Part(2, 0, total), values.Part(2, 0, total)};
  return node.Tuple({MergeHeads(AttendCausally(node, heads, starts)), keys, values});
}

}  // namespace

std::vector<OnnxOperator> OnnxMicrosoftAttention() {
  const OnnxAttributeRule heads = {"num_heads", kInt};
  const OnnxAttributeRule scale = {"scale", kFloat};
  const OnnxAttributeRule filter = {"mask_filter_value", kFloat};
  const OnnxAttributeRule causal = {"unidirectional", kInt};
  return {
      {"com.microsoft.Attention",
       InFloat32<MicrosoftAttention>,
       2,
       6,
       {heads,
        scale,
        filter,
        causal,
        {"qkv_hidden_sizes", kInts},
        {"do_rotary", kInt, "0"},
        {"past_present_share_buffer", kInt, "0"}},
       2},
      {"com.microsoft.GroupQueryAttention",
       InFloat32<GroupQueryAttention>,
       1,
       12,
       {heads,
        scale,
        {"kv_num_heads", kInt},
        {"do_rotary", kInt},
        {"rotary_interleaved", kInt},
        {"local_window_size", kInt},
        {"sliding_window_cache", kInt},
        {"causal", kInt, "1"},
        {"softcap", kFloat},
        {"smooth_softmax", kInt, "-1 0 1"},
        {"qk_output", kInt, "0"}},
       3},
      {"com.microsoft.MRotaryEmbedding",
       MultimodalRotaryEmbedding,
       4,
       4,
       {heads,
        {"mrope_section", kInts},
        {"mrope_layout", kInt, "0 1"},
        {"interleaved", kInt},
        {"rotary_embedding_dim", kInt},
        {"is_packed_batching", kInt, "0"}}},
      {"com.microsoft.MultiHeadAttention",
       InFloat32<MultiHeadAttention>,
       1,
       8,
       {heads, scale, filter, causal},
       3},
      {"com.microsoft.QAttention",
       QAttention,
       5,
       9,
       {heads,
        scale,
        filter,
        causal,
        {"do_rotary", kInt, "0"},
        {"past_present_share_buffer", kInt, "0"}},
       2},
      {"com.microsoft.RotaryEmbedding",
       MicrosoftRotaryEmbedding,
       4,
       4,
       {heads,
        scale,
        {"interleaved", kInt},
        {"rotary_embedding_dim", kInt},
        {"is_packed_batching", kInt, "0"}}},
  };
}

}  // namespace hone::frontend
