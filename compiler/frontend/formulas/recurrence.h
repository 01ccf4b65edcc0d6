// Recurrent layers. The inputs' share of all steps is one product, before the loop.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "compiler/frontend/formulas/formula_writer.h"

namespace hone::frontend {

// One direction of a layer. A GRU's gates are update, reset and hidden, and an LSTM's are input,
// output, forget and cell.
struct Cell {
  enum class Kind : uint8_t { kPlain, kGru, kLstm };
  // Written where they are used, so that they are constants within a loop too. Empty if absent.
  using Weights = std::function<Term()>;

  Kind kind;
  Size width;
  Weights of_input;  // [gates * width, features].
  Weights of_state;
  Weights biases = {};  // Those of the input, then those of the state.
  Weights peepholes = {};
  Weights projection = {};  // Of an LSTM's output.
  // Number 0 is for the gates, 1 for the new value, and 2 for an LSTM's output.
  std::function<Term(size_t number, const Term&)> activate;
  std::optional<double> gate_bound = {};
  std::optional<double> memory_bound = {};
  bool resets_after_product = false;
  bool couples_gates = false;  // Whether it forgets as much as it takes in.
  bool rounds_data = false;    // To bytes, for each product.
};

struct Sweep {
  Values start = {};  // The output, and then an LSTM's memory, each as [batch, _].
  std::optional<Term> lengths = {};
  bool is_backward = false;
  bool keeps_outputs = true;
};

// Gives the last states, and then all outputs. `x` is [time, batch, features].
absl::StatusOr<Values> Recur(FormulaWriter& writer, const Cell& cell, const Term& x,
                             const Sweep& sweep);

}  // namespace hone::frontend
