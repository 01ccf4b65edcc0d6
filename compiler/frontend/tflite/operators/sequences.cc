// Recurrent layers and Fourier transforms. A layer gives its last states after its output.

#include "compiler/frontend/formulas/fourier.h"
#include "compiler/frontend/formulas/recurrence.h"
#include "compiler/frontend/tflite/operators.h"

namespace hone::frontend::tflite {
namespace {

using enum Op;

// `states` are the inputs that hold them.
Results Sweeping(LiteCall& call, const Cell& cell, const Ints& states, bool is_time_major) {
  RefuseIf(call.input(0).IsQuantized(), "quantised data");
  Expect(RankOf(call.In(0)) == 3, "its input must have rank 3");
  const auto by_time = [&](const Term& x) { return is_time_major ? x : x.MoveAxis(0, 1); };
  const Term x = by_time(call.In(0));
  Sweep sweep;
  for (const int64_t index : states) {
    const Term state = call.In(static_cast<int>(index));
    const Size batch = ShapeOf(x)[1];
    sweep.start.push_back(Must(state.Reshape({batch, FloorDiv(ShapeOf(state).Product(), batch)})));
  }
  const Values values = Must(Recur(call, cell, x, sweep));
  Results results = by_time(call.Of(values.back()));
  for (size_t i = 0; i < states.size(); ++i)
    results.push_back(call.Of(values[i]).Reshape(ShapeOf(call.In(static_cast<int>(states[i])))));
  return results;
}

// A Cell adds a bias to the state's share too.
Term WithNoStateBias(const Term& bias) { return bias.Pad(0, 0, ShapeOf(bias).at(0)); }

Results Rnn(LiteCall& call) {
  enum : uint8_t { kIsTimeMajor, kActivation };
  enum : uint8_t { kOfInput = 1, kOfState, kBias, kState };
  const Cell cell = {
      .kind = Cell::Kind::kPlain,
      .width = ShapeOf(call.In(kOfInput)).at(0),
      .of_input = [&] { return call.In(kOfInput); },
      .of_state = [&] { return call.In(kOfState); },
      .biases = [&] { return WithNoStateBias(call.In(kBias)); },
      .activate = [&](size_t /*number*/,
                      const Term& sum) { return Activated(sum, call.Byte(kActivation)); }};
  return Sweeping(call, cell, {kState}, call.Flag(kIsTimeMajor));
}

Results Lstm(LiteCall& call) {
  enum : uint8_t {
    kActivation,
    kMemoryBound,
    kProjectionBound,
    kIsTimeMajor,
    kRoundsWithZero,
    kIsDiagonal
  };
  // Each of the first three starts the weights of the input, forget, cell and output gates.
  enum : uint8_t {
    kOfInput = 1,
    kOfState = 5,
    kBiases = 12,
    kPeepholes = 9,
    kProjection = 16,
    kProjectionBias,
    kOutput,
    kMemory,
    kLayerNorms
  };
  RefuseIf(!call.Has(kOfInput) || call.Has(kLayerNorms + 1) || call.Has(kProjectionBias) ||
               call.Flag(kIsDiagonal) || call.Float(kProjectionBound) > 0,
           "coupled gates, layer norms, diagonal weights, or a projection with a bias or a bound");
  const auto gates = [&](int first) {
    return Concatenate({call.In(first), call.In(first + 3), call.In(first + 1), call.In(first + 2)},
                       0);
  };
  Cell cell = {.kind = Cell::Kind::kLstm,
               .width = ShapeOf(call.In(kOfInput)).at(0),
               .of_input = [&] { return gates(kOfInput); },
               .of_state = [&] { return gates(kOfState); },
               .biases = [&] { return WithNoStateBias(gates(kBiases)); },
               .activate =
                   [&](size_t number, const Term& sum) {
                     return number == 0 ? sum.Apply(kSigmoid)
                                        : Activated(sum, call.Byte(kActivation));
                   }};
  if (call.Has(kPeepholes))
    cell.peepholes = [&] {
      return Concatenate({call.In(kPeepholes), call.In(kPeepholes + 2), call.In(kPeepholes + 1)},
                         0);
    };
  if (call.Has(kProjection)) cell.projection = [&] { return call.In(kProjection); };
  if (call.Float(kMemoryBound) > 0) cell.memory_bound = call.Float(kMemoryBound);
  return Sweeping(call, cell, {kOutput, kMemory}, call.Flag(kIsTimeMajor));
}

Results RealTransform(LiteCall& call) {
  const Sizes lengths = call.SizeList(1);
  const int64_t last = RankOf(call.In(0)) - 1;
  Expect(last >= 1 && !lengths.at(0).IsAtMost(0) && !lengths.at(1).IsAtMost(0),
         "it takes matrices, and two lengths");
  const auto along_last = [&](const Term& x, const Size& length, const Size& bins) {
    return Fourier(call, x.Part(last, 0, Min(ShapeOf(x)[last], length)), {length, bins});
  };
  const Term rows =
      along_last(call.In(0).Unsqueeze(last + 1), lengths[1], FloorDiv(lengths[1], 2) + 1);
  if (lengths[0] == 1) return rows.Part(last - 1, 0, 1);
  return along_last(rows.MoveAxis(last - 1, last), lengths[0], lengths[0]).MoveAxis(last, last - 1);
}

Results OfComplex(LiteCall& call) {
  const Term z = call.In(0);
  Expect(call.input(0).is_complex, "its input must be complex");
  if (call.op() == "COMPLEX_ABS") return (z * z).Reduce(kSum, {-1}).Apply(kSqrt);
  return z.At(RankOf(z) - 1, call.op() == "REAL" ? 0 : 1);
}

}  // namespace

std::vector<LiteOperator> Sequences() {
  using enum LiteOperator::Kind;
  return {
      {"UNIDIRECTIONAL_SEQUENCE_RNN", Rnn, kFloats, 3},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", Lstm, kFloats, 6},
      {"RFFT2D", RealTransform},
      {"COMPLEX_ABS REAL IMAG", OfComplex, kOwn},
  };
}

}  // namespace hone::frontend::tflite
