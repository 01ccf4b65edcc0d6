// RNN, GRU and LSTM. The inputs' share of all steps is one product, before the loop.

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/match.h"
#include "compiler/frontend/formulas/quantized_terms.h"
#include "compiler/frontend/onnx/control_writer.h"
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

// One direction of a layer.
struct Cell {
  NodeWriter& node;
  int64_t direction;
  Size width;
  std::span<const Activation> activations;
  bool rounds_data;

  Term Weights(int index) const { return node.In(index).At(0, direction); }
  // Of the parts that lie side by side along the last axis.
  Term Gate(const Term& gates, int64_t first, int64_t count = 1) const {
    return gates.ok() ? gates.Part(gates->rank() - 1, first * width, count * width) : gates;
  }
  Term Recur(const Term& hidden, int64_t first, int64_t count) const {
    return Rounded(hidden).With(kDense, Weights(2).Part(0, first * width, count * width));
  }
  // What a product makes of its data.
  Term Rounded(const Term& x) const {
    if (!rounds_data) return x;
    const auto [integers, scale, zero] = QuantizeByRange(x);
    return (integers.Cast(DType::kFloat32) - zero.Cast(DType::kFloat32)) * scale;
  }

  Term Activate(size_t index, const Term& x) const {
    const auto& [name, parameters] = activations[index];
    if (name != "Affine" && name != "ScaledTanh") return node.As(name, {x}, parameters);
    if (parameters.size() != 2) return node.Of(InvalidError(name, " needs an alpha and a beta"));
    const double alpha = std::get<double>(parameters[0].value);
    const double beta = std::get<double>(parameters[1].value);
    return name == "Affine" ? x * alpha + beta : (x * beta).Apply(kTanh) * alpha;
  }
  Term ActivateGate(size_t index, const Term& x) const {
    const auto* bound = node.Find<double>("clip");
    return Activate(index, bound != nullptr ? x.Clamp(-*bound, *bound) : x);
  }
};

// `x` is the inputs' share, with its bias.
using Step = std::vector<Term> (*)(const Cell& cell, const Term& x, const std::vector<Term>& state);

Term WithBias(const Cell& cell, const Term& x, int64_t first, int64_t count) {
  return cell.node.HasInput(kBias) ? x + cell.Gate(cell.Weights(kBias), first, count) : x;
}

std::vector<Term> RnnStep(const Cell& cell, const Term& x, const std::vector<Term>& state) {
  return {cell.ActivateGate(0, x + WithBias(cell, cell.Recur(state[0], 0, 1), 1, 1))};
}

// The gates are update, reset and hidden.
std::vector<Term> GruStep(const Cell& cell, const Term& x, const std::vector<Term>& state) {
  const Term gates =
      cell.ActivateGate(0, cell.Gate(x, 0, 2) + WithBias(cell, cell.Recur(state[0], 0, 2), 3, 2));
  const Term update = cell.Gate(gates, 0);
  const Term reset = cell.Gate(gates, 1);
  const auto recur = [&](const Term& hidden) {
    return WithBias(cell, cell.Recur(hidden, 2, 1), 5, 1);
  };
  const Term memory =
      cell.node.Flag("linear_before_reset") ? reset * recur(state[0]) : recur(reset * state[0]);
  return {(1 - update) * cell.ActivateGate(1, cell.Gate(x, 2) + memory) + update * state[0]};
}

// The gates are input, output, forget and cell.
std::vector<Term> LstmStep(const Cell& cell, const Term& x, const std::vector<Term>& state) {
  const Term gates = x + WithBias(cell, cell.Recur(state[0], 0, 4), 4, 4);
  const auto gate = [&](int64_t index, const Term& memory) {
    const Term sum = cell.Gate(gates, index);
    return cell.ActivateGate(0, cell.node.HasInput(kPeepholes)
                                    ? sum + cell.Gate(cell.Weights(kPeepholes), index) * memory
                                    : sum);
  };
  const Term input = gate(0, state[1]);
  const Term forget = cell.node.Flag("input_forget") ? 1 - input : gate(2, state[1]);
  const Term memory = forget * state[1] + input * cell.ActivateGate(1, cell.Gate(gates, 3));
  return {gate(1, memory) * cell.Activate(2, memory), memory};
}

struct Layer {
  Step step;
  int64_t gates;
  int states;
  std::vector<std::string> activations;
  bool rounds_data = false;
};

// Gives the last states, and then all outputs. `x` is [time, batch, features].
absl::StatusOr<Values> WriteDirection(const Layer& layer, const Cell& cell, const Term& x,
                                      bool is_backward) {
  NodeWriter& node = cell.node;
  const Size steps = x->sizes()[0];
  const Term shares = WithBias(cell, cell.Rounded(x).With(kDense, cell.Weights(1)), 0, layer.gates);
  Values start;
  for (int index = kFirstState; index < kFirstState + layer.states; ++index) {
    HONE_RETURN_IF_ERROR(node.ExpectRank(index, 3));
    const Term given =
        node.HasInput(index) ? node.In(index).At(node.Int("layout", 0), cell.direction) : x.Like(0);
    HONE_ASSIGN_OR_RETURN(start.emplace_back(), given.BroadcastTo({x->sizes()[1], cell.width}));
  }
  // Without lengths this is a failure, which nothing reads.
  const Term lengths = node.In(kLengths).Within(0, steps + 1, "the length").Cast(DType::kInt64);
  const auto step = [&](const Term& index, const Values& state) -> absl::StatusOr<LoopStep> {
    Term time = is_backward ? -index + (steps - 1) : index;
    // As a constant, it makes a view, and unrolled steps then share their kernels.
    const std::optional<Sizes> known = time.ok() ? node.known().ElementsOf(time->id) : std::nullopt;
    if (known && known->IsFixed()) time = time.Like(known->front());
    std::vector<Term> before;
    for (const TypedValue& value : state) before.push_back(node.Of(value));
    std::vector<Term> after = layer.step(cell, shares.Take(0, time), before);
    Term output = after[0];
    if (node.HasInput(kLengths)) {
      const Term is_running = (time < lengths).AlongAxis(0, 2);
      output = is_running.Choose(output, 0);
      for (size_t i = 0; i < after.size(); ++i) after[i] = is_running.Choose(after[i], before[i]);
    }
    LoopStep next;
    for (size_t i = 0; i < after.size(); ++i) {
      HONE_ASSIGN_OR_RETURN(next.state.emplace_back(), after[i].Reshape(state[i].sizes()));
    }
    if (node.HasOutput(0)) {
      HONE_ASSIGN_OR_RETURN(next.rows.emplace_back(), output.Reshape(state[0].sizes()));
    }
    return next;
  };
  HONE_ASSIGN_OR_RETURN(Values results, WriteTightLoop(node, steps, start, step));
  if (is_backward && node.HasOutput(0)) {
    HONE_ASSIGN_OR_RETURN(results.back(), node.Of(results.back()).Reverse(0));
  }
  return results;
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
    const Cell cell = {node, direction, node.input(2).sizes()[2],
                       std::span(activations).subspan(direction * each, each), layer.rounds_data};
    HONE_ASSIGN_OR_RETURN(const Values values, WriteDirection(layer, cell, node.Of(x),
                                                              direction == 1 || way == "reverse"));
    for (size_t i = 0; i < values.size(); ++i) results[i].push_back(node.Of(values[i]));
  }
  std::vector<ValueOr> outputs = {node.HasOutput(0)
                                      ? Stack(results.back(), 1).MoveAxis(2, layout == 1 ? 0 : 2)
                                      : node.Tuple({})};
  for (int i = 0; i < layer.states; ++i) outputs.push_back(Stack(results[i], layout));
  return node.Tuple(outputs);
}

ValueOr Rnn(NodeWriter& node) { return WriteLayer(node, {RnnStep, 1, 1, {"Tanh"}}); }

ValueOr Gru(NodeWriter& node) { return WriteLayer(node, {GruStep, 3, 1, {"Sigmoid", "Tanh"}}); }

ValueOr Lstm(NodeWriter& node) {
  return WriteLayer(node, {LstmStep, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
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
  return WriteLayer(node, {LstmStep, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, /*rounds_data=*/true});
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
