// nn.RNN, nn.GRU and nn.LSTM, and their cells.

#include "compiler/frontend/formulas/recurrence.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

// A layer's weights for one direction. The biases and the projection may be None.
struct CellWeights {
  Value of_input;
  Value of_state;
  Value input_bias = {};
  Value state_bias = {};
  Value projection = {};
};

Cell::Kind KindOfCell(const AtenCall& call) {
  if (call.op().starts_with("rnn")) return Cell::Kind::kPlain;
  return call.op().starts_with("gru") ? Cell::Kind::kGru : Cell::Kind::kLstm;
}

// Gives the last states, and then the outputs. `x` is [time, batch, features].
std::vector<Term> RunCell(AtenCall& call, const CellWeights& weights, const Term& x,
                          const std::vector<Term>& start, bool is_backward) {
  const Cell::Kind kind = KindOfCell(call);
  // Where each of a Cell's gates is among PyTorch's.
  const Ints gates = kind == Cell::Kind::kLstm
                         ? Ints{0, 3, 1, 2}
                         : (kind == Cell::Kind::kGru ? Ints{1, 0, 2} : Ints{0});
  const Size width = FloorDiv(ShapeOf(call.In(weights.of_input)).at(0), std::ssize(gates));
  const auto reordered = [&](const Value& tensor) {
    std::vector<Term> parts;
    for (const int64_t gate : gates) parts.push_back(call.In(tensor).Part(0, gate * width, width));
    return Concatenate(parts, 0);
  };
  const auto activate = [&](size_t number, const Term& sum) {
    if (kind == Cell::Kind::kPlain)
      return sum.Apply(call.op().starts_with("rnn_relu") ? kRelu : kTanh);
    return sum.Apply(number == 0 ? kSigmoid : kTanh);
  };
  Cell cell = {.kind = kind,
               .width = width,
               .of_input = [&] { return reordered(weights.of_input); },
               .of_state = [&] { return reordered(weights.of_state); },
               .activate = activate,
               .resets_after_product = true};
  if (!weights.input_bias.IsNone())
    cell.biases = [&] {
      return Concatenate({reordered(weights.input_bias), reordered(weights.state_bias)}, 0);
    };
  if (!weights.projection.IsNone()) cell.projection = [&] { return call.In(weights.projection); };
  Expect(RankOf(x) == 3 && start.size() == (kind == Cell::Kind::kLstm ? 2 : 1),
         "its input or its state is misshapen");
  Sweep sweep = {.is_backward = is_backward};
  for (const Term& state : start) sweep.start.push_back(Must(state));
  std::vector<Term> results;
  for (const TypedValue& result : Must(Recur(call, cell, x, sweep)))
    results.push_back(call.Of(result));
  return results;
}

std::vector<Term> FirstStates(AtenCall& call) {
  return call["hx"].IsTensor() ? std::vector{call.In("hx")} : call.Tensors(call["hx"]);
}

Value Layers(AtenCall& call) {
  RefuseIf(call.Flag("train") && call.Float("dropout") != 0,
           "dropout; call eval() before exporting");
  const std::vector<Value>& parameters = call["params"].items;
  const int64_t directions = call.Flag("bidirectional") ? 2 : 1;
  const int64_t cells = call.Int("num_layers") * directions;
  Expect(cells > 0 && cells <= std::ssize(parameters), "its parameters do not suit its layers");
  const int64_t each = std::ssize(parameters) / cells;
  const std::vector<Term> first = FirstStates(call);
  std::vector<std::vector<Term>> last(first.size());
  Term x = call.Flag("batch_first") ? Swapped(call.self(), 0, 1) : call.self();
  std::vector<Term> outputs;
  for (int64_t cell = 0; cell < cells; ++cell) {
    const auto parameter = [&](int64_t k, bool exists = true) {
      return exists ? parameters.at(cell * each + k) : Value();
    };
    const bool has_biases = call.Flag("has_biases");
    const CellWeights weights = {parameter(0), parameter(1), parameter(2, has_biases),
                                 parameter(3, has_biases), parameter(each - 1, each % 2 == 1)};
    std::vector<Term> start;
    for (const Term& state : first) start.push_back(state.At(0, cell));
    const std::vector<Term> results = RunCell(call, weights, x, start, cell % directions == 1);
    for (size_t i = 0; i < last.size(); ++i) last[i].push_back(results[i]);
    outputs.push_back(results.back());
    if (std::ssize(outputs) == directions) x = Concatenate(std::exchange(outputs, {}), 2);
  }
  std::vector<Term> results = {call.Flag("batch_first") ? Swapped(x, 0, 1) : x};
  for (const std::vector<Term>& states : last) results.push_back(Stack(states, 0));
  return results;
}

Value OneStep(AtenCall& call) {
  return RunCell(call, {call["w_ih"], call["w_hh"], call["b_ih"], call["b_hh"]},
                 call.self().Unsqueeze(0), FirstStates(call), false);
}

// What nn.LSTM becomes on a CPU once it is decomposed.
Value OneDnnLayer(AtenCall& call) {
  constexpr int64_t kLstmMode = 2;
  RefuseIf(call.Int("mode") != kLstmMode || !call["batch_sizes"].items.empty(),
           "a packed sequence, or another cell than LSTM's");
  const auto bias = [&](const char* name) {
    return call.Flag("has_biases") ? call[name] : Value();
  };
  const auto state = [&](const char* name) {
    return call.In(name).Reshape(Merged(ShapeOf(call.In(name)), 0, RankOf(call.In(name)) - 1));
  };
  const std::vector<Term> results =
      RunCell(call, {call["weight0"], call["weight1"], bias("weight2"), bias("weight3")},
              call.self(), {state("hx_"), state("cx_")}, call.Flag("reverse"));
  return std::vector{results[2], results[0].Reshape(ShapeOf(call.In("hx_"))),
                     results[1].Reshape(ShapeOf(call.In("cx_")))};
}

}  // namespace

std::vector<AtenOperator> Recurrent() {
  return {
      {"lstm gru rnn_tanh rnn_relu", Layers,
       "hx params has_biases num_layers dropout train bidirectional batch_first"},
      {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", OneStep, "hx w_ih w_hh b_ih b_hh"},
      {"mkldnn_rnn_layer", OneDnnLayer,
       "weight0 weight1 weight2 weight3 hx_ cx_ reverse batch_sizes mode hidden_size num_layers "
       "has_biases bidirectional batch_first train"},
  };
}

}  // namespace hone::frontend::torch
