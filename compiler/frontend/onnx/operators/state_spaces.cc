// Layers that carry a small state from token to token, in place of a cache of keys.

#include <string>

#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

ValueOr CausalConvolution(NodeWriter& node) {
  for (const int index : {0, 1, 3}) HONE_RETURN_IF_ERROR(node.ExpectRank(index, 3));
  HONE_ASSIGN_OR_RETURN(const int64_t dilation, node.Positive("dilation", 1));
  HONE_ASSIGN_OR_RETURN(const int64_t channels, FixedSize(node.input(1).sizes()[0], "a kernel"));
  const Size history = (node.input(1).sizes()[2] - 1) * dilation;
  const Size& length = node.input(0).sizes()[2];
  const Term samples = node.HasInput(3)
                           ? Concatenate({node.In(3), node.In(0)}, 2)
                                 .Reshape({node.input(0).sizes()[0], channels, history + length})
                           : node.In(0).Pad(2, history, 0);
  // One more sample gives the convolution a window even if there is no new one.
  std::vector<ValueOr> operands = {samples.Pad(2, 0, length.IsAtLeast(1) ? 0 : 1), node.In(1)};
  if (node.HasInput(2)) operands.push_back(node.In(2));
  const Term sums = node.As("Conv", operands, {{"group", channels}, {"dilations", Ints{dilation}}})
                        .Part(2, 0, length);
  return node.Tuple(
      {node.String("activation", "none") == "none" ? sums : sums * sums.Apply(kSigmoid),
       samples.Part(2, length, history)});
}

// Input `index` as [time, batch, groups, heads in a group, depth], in float32.
Term ByHead(NodeWriter& node, int index, int64_t groups, int64_t heads) {
  if (!node.HasInput(index)) return node.In(index);
  const Sizes& shape = node.input(index).sizes();
  return node.In(index)
      .Cast(DType::kFloat32)
      .Reshape({shape[0], shape[1], groups, heads, FloorDiv(shape[2], groups * heads)})
      .MoveAxis(1, 0);
}

// A group shares a key, and has either several queries or several values, each with its state.
// A state is [batch, groups, values in a group, depth of keys, depth of values].
ValueOr AttendLinearly(NodeWriter& node, int64_t groups, int64_t query_heads, int64_t value_heads) {
  constexpr int kPast = 3;
  constexpr int kDecay = 4;
  constexpr int kRate = 5;
  for (const int index : {0, 1, 2, kDecay, kRate}) HONE_RETURN_IF_ERROR(node.ExpectRank(index, 3));
  if (query_heads % groups != 0 || value_heads % groups != 0 ||
      (value_heads != groups && query_heads != groups))
    return InvalidError("its numbers of heads do not fit each other");
  const std::string rule = node.String("update_rule", "gated_delta");
  if (node.HasInput(kDecay) != rule.starts_with("gated") ||
      node.HasInput(kRate) != rule.ends_with("delta"))
    return InvalidError("its decay and beta do not fit update_rule=", rule);

  const int64_t states = value_heads / groups;
  const Size batch = node.input(0).sizes()[0];
  const Size steps = node.input(0).sizes()[1];
  const Size key_depth = FloorDiv(node.input(1).sizes()[2], groups);
  const Size value_depth = FloorDiv(node.input(2).sizes()[2], value_heads);
  const bool shares_rate = node.HasInput(kRate) && node.input(kRate).sizes()[2] == 1;
  const Term queries = ByHead(node, 0, groups, query_heads / groups).Unsqueeze(5);
  const Term keys = ByHead(node, 1, groups, 1).Unsqueeze(5);
  const Term values = ByHead(node, 2, groups, states).Unsqueeze(4);
  const Term decays = ByHead(node, kDecay, groups, states).Apply(kExp).Unsqueeze(5);
  const Term rates =
      ByHead(node, kRate, shares_rate ? 1 : groups, shares_rate ? 1 : states).Unsqueeze(5);
  const auto step = [&](const Term& time, const Values& before) -> absl::StatusOr<LoopStep> {
    Term state = node.Of(before[0]);
    if (node.HasInput(kDecay)) state = state * decays.Take(0, time);
    const Term key = keys.Take(0, time);
    Term update = values.Take(0, time);
    if (node.HasInput(kRate))
      update = rates.Take(0, time) * (update - (state * key).Reduce(kSum, {3}, true));
    state = (state + key * update).Reshape(before[0].sizes());
    HONE_ASSIGN_OR_RETURN(const Values after,
                          AllOf({state, (state * queries.Take(0, time)).Reduce(kSum, {3})}));
    return LoopStep{{after[0]}, node.HasOutput(2) ? Values{after[1], after[0]} : Values{after[1]}};
  };

  const Sizes grouped = {batch, groups, states, key_depth, value_depth};
  const Term zero = node.Of(node.Scalar(DType::kFloat32, 0));
  HONE_ASSIGN_OR_RETURN(const TypedValue start,
                        node.HasInput(kPast) ? node.In(kPast).Cast(DType::kFloat32).Reshape(grouped)
                                             : zero.BroadcastTo(grouped));
  HONE_ASSIGN_OR_RETURN(const Values results,
                        steps == 0 ? AllOf({start}) : WriteLoop(node, steps, {start}, step));
  const auto by_token = [&](size_t index, const Sizes& shape) {
    return index < results.size() ? node.Of(results[index]).MoveAxis(0, 1).Reshape(shape)
                                  : zero.BroadcastTo(shape);
  };
  const double given = node.Float("scale", 0);
  const Term scale = given != 0 ? zero.Like(given) : zero.Like(key_depth).Apply(kRsqrt);
  const DType state_type = node.input(node.HasInput(kPast) ? kPast : 0).dtype();
  return node.Tuple(
      {(by_token(1, {batch, steps, std::max(query_heads, value_heads) * value_depth}) * scale)
           .Cast(node.input(0).dtype()),
       node.Of(results[0]).Reshape({batch, value_heads, key_depth, value_depth}).Cast(state_type),
       by_token(2, {batch, steps, value_heads, key_depth, value_depth}).Cast(state_type)});
}

ValueOr LinearAttention(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t groups, node.Positive("kv_num_heads"));
  HONE_ASSIGN_OR_RETURN(const int64_t query_heads, node.Positive("q_num_heads"));
  HONE_ASSIGN_OR_RETURN(const int64_t value_heads,
                        node.Flag("v_num_heads") ? node.Positive("v_num_heads") : groups);
  return AttendLinearly(node, groups, query_heads, value_heads);
}

// Here kv_num_heads counts the values. A key is as deep as a query, so the keys may be fewer.
ValueOr MicrosoftLinearAttention(NodeWriter& node) {
  for (const int index : {0, 1}) HONE_RETURN_IF_ERROR(node.ExpectRank(index, 3));
  HONE_ASSIGN_OR_RETURN(const int64_t value_heads, node.Positive("kv_num_heads"));
  HONE_ASSIGN_OR_RETURN(const int64_t query_heads, node.Positive("q_num_heads"));
  HONE_ASSIGN_OR_RETURN(const int64_t queries, FixedSize(node.input(0).sizes()[2], "a query"));
  HONE_ASSIGN_OR_RETURN(const int64_t keys, FixedSize(node.input(1).sizes()[2], "a key"));
  const int64_t depth = queries / query_heads;
  if (depth == 0 || keys == 0 || keys % depth != 0)
    return InvalidError("its keys are not as deep as its queries");
  return AttendLinearly(node, keys / depth, query_heads, value_heads);
}

// The decay and the rate of LinearAttention.
ValueOr LinearAttentionGate(NodeWriter& node) {
  Term decay = node.In(2) * node.As("Softplus", {node.In(0) + node.In(1)});
  if (!node.HasOutput(1)) return decay;
  return node.Tuple({decay, node.In(3).Apply(kSigmoid)});
}

// Each run of as many elements as the scale has is normalised alone.
ValueOr GatedRmsNorm(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 1, 3));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 1));
  HONE_ASSIGN_OR_RETURN(const int64_t depth, FixedSize(node.input(1).sizes()[0], "a scale"));
  if (depth == 0) return InvalidError("its scale is empty");
  Sizes heads = node.input(0).sizes();
  heads.back() = FloorDiv(heads.back(), depth);
  heads.emplace_back(depth);
  const Term gate = node.In(2).Apply(kSigmoid);
  return node.As("RMSNormalization", {node.In(0).Reshape(heads), node.In(1)})
             .Reshape(node.input(0).sizes()) *
         (node.String("activation", "silu") == "sigmoid" ? gate : gate * node.In(2));
}

ValueOr GatedAdd(NodeWriter& node) { return node.In(0) + node.In(1) * node.In(2); }

}  // namespace

std::vector<OnnxOperator> OnnxStateSpaces() {
  const OnnxAttributeRule activation = {"activation", kString, "none silu swish"};
  const OnnxAttributeRule dilation = {"dilation", kInt};
  const OnnxAttributeRule window = {"state_window", kInt, "0"};
  const OnnxAttributeRule chunk = {"chunk_size", kInt};
  const OnnxAttributeRule keys = {"kv_num_heads", kInt};
  const OnnxAttributeRule queries = {"q_num_heads", kInt};
  const OnnxAttributeRule scale = {"scale", kFloat};
  const OnnxAttributeRule rule = {"update_rule", kString, "linear gated delta gated_delta"};
  return {
      {"CausalConvWithState", InFloat32<CausalConvolution>, 2, 4, {activation, dilation}, 2},
      {"LinearAttention",
       LinearAttention,
       3,
       6,
       {chunk, keys, queries, {"v_num_heads", kInt}, scale, rule},
       3},
      {"com.microsoft.CausalConvWithState",
       InFloat32<CausalConvolution>,
       2,
       4,
       {activation, dilation, window, {"ndim", kInt, "1"}, {"channels_last", kInt, "0"}},
       2},
      {"com.microsoft.GatedAdd", GatedAdd, 3, 3},
      {"com.microsoft.GatedRMSNorm",
       InFloat32<GatedRmsNorm>,
       3,
       3,
       {{"activation", kString, "silu swish sigmoid"}, {"epsilon", kFloat}}},
      {"com.microsoft.LinearAttention",
       MicrosoftLinearAttention,
       3,
       6,
       {chunk, keys, queries, scale, rule, window},
       2},
      {"com.microsoft.LinearAttentionGate", InFloat32<LinearAttentionGate>, 3, 4, {}, 2},
  };
}

}  // namespace hone::frontend
