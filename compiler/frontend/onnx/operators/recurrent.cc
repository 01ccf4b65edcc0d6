// RNN, GRU and LSTM.

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/match.h"
#include "compiler/frontend/formulas/quantized_terms.h"
#include "compiler/frontend/formulas/recurrence.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

constexpr int kBias = 3;
constexpr int kLengths = 4;
constexpr int kFirstState = 5;
constexpr int kPeepholes = 7;

struct Activation {
  std::string_view name;
  std::vector<OnnxAttribute> parameters = {};
};

// Each takes the next alpha, and the next beta, if it has a use for one.
absl::StatusOr<std::vector<Activation>> ReadActivations(const NodeWriter& node,
                                                        const std::vector<std::string>& names) {
  constexpr auto kParameterCounts =
      std::to_array<std::pair<std::string_view, size_t>>({{"Relu", 0},
                                                          {"Tanh", 0},
                                                          {"Sigmoid", 0},
                                                          {"Softsign", 0},
                                                          {"Softplus", 0},
                                                          {"LeakyRelu", 1},
                                                          {"ThresholdedRelu", 1},
                                                          {"Elu", 1},
                                                          {"HardSigmoid", 2},
                                                          {"Affine", 2},
                                                          {"ScaledTanh", 2}});
  const std::array<std::string, 2> parameters = {"alpha", "beta"};
  std::array<size_t, 2> used = {};
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const auto* found = std::ranges::find_if(
        kParameterCounts, [&](const auto& row) { return absl::EqualsIgnoreCase(row.first, name); });
    if (found == kParameterCounts.end()) return UnsupportedError("the activation ", name);
    activations.push_back({found->first});
    for (size_t k = 0; k < found->second; ++k) {
      const auto given = node.Get<std::vector<double>>("activation_" + parameters[k], {});
      if (used[k] < given.size())
        activations.back().parameters.push_back({parameters[k], given[used[k]++]});
    }
  }
  return activations;
}

Term Activate(NodeWriter& node, const Activation& activation, const Term& x) {
  const auto& [name, parameters] = activation;
  if (name != "Affine" && name != "ScaledTanh") return node.As(name, {x}, parameters);
  if (parameters.size() != 2) return node.Of(InvalidError(name, " needs an alpha and a beta"));
  const double alpha = std::get<double>(parameters[0].value);
  const double beta = std::get<double>(parameters[1].value);
  return name == "Affine" ? x * alpha + beta : (x * beta).Apply(kTanh) * alpha;
}

struct Layer {
  Cell::Kind kind;
  int states;
  std::vector<std::string> activations;
  bool rounds_data = false;
};

// `x` is [time, batch, features].
absl::StatusOr<Values> WriteDirection(NodeWriter& node, const Layer& layer, int64_t direction,
                                      std::span<const Activation> activations, const Term& x,
                                      bool is_backward) {
  const auto weights = [&](int index) -> Cell::Weights {
    if (!node.HasInput(index)) return nullptr;
    return [&node, index, direction] { return node.In(index).At(0, direction); };
  };
  const auto* bound = node.Find<double>("clip");
  const Cell cell = {
      .kind = layer.kind,
      .width = node.input(2).sizes()[2],
      .of_input = weights(1),
      .of_state = weights(2),
      .biases = weights(kBias),
      .peepholes = weights(kPeepholes),
      .activate = [&](size_t index,
                      const Term& sum) { return Activate(node, activations[index], sum); },
      .gate_bound = bound != nullptr ? std::optional(*bound) : std::nullopt,
      .resets_after_product = node.Flag("linear_before_reset"),
      .couples_gates = node.Flag("input_forget"),
      .rounds_data = layer.rounds_data};
  Sweep sweep = {.is_backward = is_backward, .keeps_outputs = node.HasOutput(0)};
  for (int index = kFirstState; index < kFirstState + layer.states; ++index) {
    HONE_RETURN_IF_ERROR(node.ExpectRank(index, 3));
    const Term given =
        node.HasInput(index) ? node.In(index).At(node.Int("layout", 0), direction) : x.Like(0);
    HONE_ASSIGN_OR_RETURN(sweep.start.emplace_back(),
                          given.BroadcastTo({x->sizes()[1], cell.width}));
  }
  if (node.HasInput(kLengths)) sweep.lengths = node.In(kLengths);
  return Recur(node, cell, x, sweep);
}

ValueOr WriteLayer(NodeWriter& node, const Layer& layer) {
  for (int index = 0; index < kBias; ++index) HONE_RETURN_IF_ERROR(node.ExpectRank(index, 3));
  HONE_RETURN_IF_ERROR(node.ExpectRank(kBias, 2));
  HONE_RETURN_IF_ERROR(node.ExpectRank(kPeepholes, 2));
  const std::string way = node.String("direction", "forward");
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const size_t each = layer.activations.size();
  std::vector<std::string> names = node.Get("activations", layer.activations);
  if (names.size() == each)
    names.insert(names.end(), layer.activations.begin(), layer.activations.end());
  if (names.size() != 2 * each)
    return InvalidError("it needs ", each, " activations for each direction");
  HONE_ASSIGN_OR_RETURN(const std::vector<Activation> activations, ReadActivations(node, names));
  const int64_t layout = node.Int("layout", 0);
  HONE_ASSIGN_OR_RETURN(const TypedValue x, node.In(0).MoveAxis(layout, 0));
  std::vector<std::vector<Term>> results(layer.states + 1);
  for (int64_t direction = 0; direction < directions; ++direction) {
    HONE_ASSIGN_OR_RETURN(const Values values,
                          WriteDirection(node, layer, direction,
                                         std::span(activations).subspan(direction * each, each),
                                         node.Of(x), direction == 1 || way == "reverse"));

    for (size_t i = 0; i < values.size(); ++i) results[i].push_back(node.Of(values[i]));
  }
  std::vector<ValueOr> outputs = {node.HasOutput(0)
                                      ? Stack(results.back(), 1).MoveAxis(2, layout == 1 ? 0 : 2)
                                      : node.Tuple({})};
  for (int i = 0; i < layer.states; ++i) outputs.push_back(Stack(results[i], layout));
  return node.Tuple(outputs);
}

ValueOr Rnn(NodeWriter& node) { return WriteLayer(node, {Cell::Kind::kPlain, 1, {"Tanh"}}); }

ValueOr Gru(NodeWriter& node) {
  return WriteLayer(node, {Cell::Kind::kGru, 1, {"Sigmoid", "Tanh"}});
}

ValueOr Lstm(NodeWriter& node) {
  return WriteLayer(node, {Cell::Kind::kLstm, 2, {"Sigmoid", "Tanh", "Tanh"}});
}

// Its weights are transposed bytes. Each product rounds its data to bytes too.
ValueOr QuantizedLstm(NodeWriter& node) {
  for (const int weights : {1, 2}) {
    HONE_RETURN_IF_ERROR(node.ExpectRank(weights, 3));
    const auto by_column = [&](int index) {
      return node.In(index).Apply(kReshape, {{"newshape", Ints{0, 1, -1}}});
    };
    const int scale = kPeepholes + 2 * weights - 1;
    HONE_ASSIGN_OR_RETURN(
        const TypedValue real,
        Dequantize(node.In(weights), by_column(scale), by_column(scale + 1)).Transpose({0, 2, 1}));
    node.SetInput(weights, real);
  }
  return WriteLayer(node,
                    {Cell::Kind::kLstm, 2, {"Sigmoid", "Tanh", "Tanh"}, /*rounds_data=*/true});
}

std::vector<OnnxAttributeRule> WithLayer(std::vector<OnnxAttributeRule> rules) {
  rules.insert(rules.end(), {{"activation_alpha", kFloats},
                             {"activation_beta", kFloats},
                             {"activations", kStrings},
                             {"clip", kFloat},
                             {"direction", kString, "forward reverse bidirectional"},
                             {"hidden_size", kInt},
                             {"layout", kInt, "0 1"},
                             {"output_sequence", kInt}});
  return rules;
}

}  // namespace

std::vector<OnnxOperator> OnnxRecurrent() {
  return {
      {"GRU", InFloat32<Gru>, 3, 6, WithLayer({{"linear_before_reset", kInt}}), 2},
      {"LSTM", InFloat32<Lstm>, 3, 8, WithLayer({{"input_forget", kInt}}), 3},
      {"RNN", InFloat32<Rnn>, 3, 6, WithLayer({}), 2},
      {"com.microsoft.DynamicQuantizeLSTM", QuantizedLstm, 3, 12,
       WithLayer({{"input_forget", kInt}}), 3},
  };
}

}  // namespace hone::frontend
