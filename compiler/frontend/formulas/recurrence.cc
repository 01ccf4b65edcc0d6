#include "compiler/frontend/formulas/recurrence.h"

#include <vector>

#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/formulas/quantized_terms.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

class CellWriter {
 public:
  explicit CellWriter(const Cell& cell) : cell_(cell) {}

  Term InputShares(const Term& x) const {
    const int64_t gates =
        cell_.kind == Cell::Kind::kLstm ? 4 : (cell_.kind == Cell::Kind::kGru ? 3 : 1);
    return WithBias(Rounded(x).With(Op::kDense, cell_.of_input()), 0, gates);
  }

  // `x` is the inputs' share.
  std::vector<Term> Step(const Term& x, const std::vector<Term>& state) const {
    if (cell_.kind == Cell::Kind::kLstm) return LstmStep(x, state);
    if (cell_.kind == Cell::Kind::kGru) return {GruStep(x, state[0])};
    return {ActivateGate(0, x + WithBias(StateShare(state[0], 0, 1), 1, 1))};
  }

 private:
  // Of the parts that lie side by side along the last axis.
  Term Gate(const Term& gates, int64_t first, int64_t count = 1) const {
    return gates.ok() ? gates.Part(gates->rank() - 1, first * cell_.width, count * cell_.width)
                      : gates;
  }
  Term StateShare(const Term& hidden, int64_t first, int64_t count) const {
    return Rounded(hidden).With(Op::kDense,
                                cell_.of_state().Part(0, first * cell_.width, count * cell_.width));
  }
  // What a product makes of its data.
  Term Rounded(const Term& x) const {
    if (!cell_.rounds_data) return x;
    const auto [integers, scale, zero] = QuantizeByRange(x);
    return (integers.Cast(DType::kFloat32) - zero.Cast(DType::kFloat32)) * scale;
  }
  Term WithBias(const Term& x, int64_t first, int64_t count) const {
    return cell_.biases ? x + Gate(cell_.biases(), first, count) : x;
  }
  static Term Bounded(const Term& x, std::optional<double> bound) {
    return bound ? x.Clamp(-*bound, *bound) : x;
  }
  Term ActivateGate(size_t number, const Term& x) const {
    return cell_.activate(number, Bounded(x, cell_.gate_bound));
  }

  Term GruStep(const Term& x, const Term& hidden) const {
    const Term gates = ActivateGate(0, Gate(x, 0, 2) + WithBias(StateShare(hidden, 0, 2), 3, 2));
    const Term update = Gate(gates, 0);
    const Term reset = Gate(gates, 1);
    const auto recur = [&](const Term& kept) { return WithBias(StateShare(kept, 2, 1), 5, 1); };
    const Term memory = cell_.resets_after_product ? reset * recur(hidden) : recur(reset * hidden);
    return (1 - update) * ActivateGate(1, Gate(x, 2) + memory) + update * hidden;
  }

  std::vector<Term> LstmStep(const Term& x, const std::vector<Term>& state) const {
    const Term gates = x + WithBias(StateShare(state[0], 0, 4), 4, 4);
    const auto gate = [&](int64_t index, const Term& memory) {
      const Term sum = Gate(gates, index);
      return ActivateGate(0, cell_.peepholes ? sum + Gate(cell_.peepholes(), index) * memory : sum);
    };
    const Term input = gate(0, state[1]);
    const Term forget = cell_.couples_gates ? 1 - input : gate(2, state[1]);
    const Term memory =
        Bounded(forget * state[1] + input * ActivateGate(1, Gate(gates, 3)), cell_.memory_bound);
    const Term output = gate(1, memory) * cell_.activate(2, memory);
    return {cell_.projection ? output.With(Op::kDense, cell_.projection()) : output, memory};
  }

  const Cell& cell_;
};

}  // namespace

absl::StatusOr<Values> Recur(FormulaWriter& writer, const Cell& cell, const Term& x,
                             const Sweep& sweep) {
  HONE_RETURN_IF_ERROR(x.status());
  const CellWriter cell_writer(cell);
  const Size steps = x->sizes()[0];
  const Term shares = cell_writer.InputShares(x);
  std::optional<Term> lengths;
  if (sweep.lengths)
    lengths = sweep.lengths->Within(0, steps + 1, "the length").Cast(DType::kInt64);
  const auto step = [&](const Term& index, const Values& state) -> absl::StatusOr<LoopStep> {
    Term time = sweep.is_backward ? -index + (steps - 1) : index;
    // As a constant, it makes a view, and unrolled steps then share their kernels.
    const std::optional<Sizes> known =
        time.ok() ? writer.known().ElementsOf(time->id) : std::nullopt;
    if (known && known->IsFixed()) time = time.Like(known->front());
    std::vector<Term> before;
    for (const TypedValue& value : state) before.push_back(writer.Of(value));
    std::vector<Term> after = cell_writer.Step(shares.Take(0, time), before);
    Term output = after[0];
    if (lengths) {
      const Term is_running = (time < *lengths).AlongAxis(0, 2);
      output = is_running.Choose(output, 0);
      for (size_t i = 0; i < after.size(); ++i) after[i] = is_running.Choose(after[i], before[i]);
    }
    LoopStep next;
    for (size_t i = 0; i < after.size(); ++i) {
      HONE_ASSIGN_OR_RETURN(next.state.emplace_back(), after[i].Reshape(state[i].sizes()));
    }
    if (sweep.keeps_outputs) {
      HONE_ASSIGN_OR_RETURN(next.rows.emplace_back(), output.Reshape(state[0].sizes()));
    }
    return next;
  };
  HONE_ASSIGN_OR_RETURN(Values results, WriteTightLoop(writer, steps, sweep.start, step));
  if (sweep.is_backward && sweep.keeps_outputs) {
    HONE_ASSIGN_OR_RETURN(results.back(), writer.Of(results.back()).Reverse(0));
  }
  return results;
}

}  // namespace hone::frontend
