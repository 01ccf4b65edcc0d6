#include "hardware/circuit/circuit.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"
#include "hardware/circuit/arithmetic.h"

namespace hone::hardware {
namespace {

template <typename T>
int64_t PlaceIn(std::vector<T>& list, const T& item) {
  const int64_t place = std::ranges::find(list, item) - list.begin();
  if (place == std::ssize(list)) list.push_back(item);
  return place;
}

std::string Slice(const std::string& word, int64_t element, int64_t bits) {
  return absl::StrCat(word, "[", (element + 1) * bits - 1, ":", element * bits, "]");
}

// A weighted sum of the loop counters, plus a constant.
struct Affine {
  Shape weights;
  int64_t constant = 0;
};

class CircuitBuilder {
 public:
  CircuitBuilder(const Dataflow& dataflow, const Unit& unit, const UnitSchedule& schedule)
      : dataflow_(dataflow), unit_(unit), stage_(unit.stage), schedule_(schedule) {}

  Circuit Run() && {
    MakeLoops();
    if (unit_.kind == Unit::Kind::kInput) return std::move(circuit_);
    circuit_.windows = FindWindows(dataflow_, unit_, schedule_);
    for (Window& window : circuit_.windows) {
      const auto clamped = [&](int64_t offset, int64_t least) {
        const NetId position =
            Operate(nets_, ExprKind::kMax, Follow({window.slopes, offset}), nets_.Constant(least));
        return Operate(nets_, ExprKind::kMin, position, nets_.Constant(window.elements));
      };
      window.needed = clamped(window.high + 1, 1);
      window.floor = clamped(window.low, 0);
    }
    // A port must answer in the cycle in which it is asked.
    if (!IsPort()) nets_.set_longest_chain(static_cast<int>(schedule_.chain));
    for (int64_t lane = 0; lane < circuit_.lanes; ++lane) {
      circuit_.results.push_back(stage_.IsReduction() ? Reduce(lane)
                                                      : Lower(InLane(stage_.values[0], 0, 0)));
    }
    const int time = LatestOf(circuit_.results);
    for (NetId& result : circuit_.results) result = nets_.DelayTo(result, time);
    circuit_.latency = IsPort() ? 0 : time + 1;
    return std::move(circuit_);
  }

 private:
  bool IsPort() const { return unit_.kind == Unit::Kind::kOutput; }

  int LatestOf(const std::vector<NetId>& values) const {
    int time = 0;
    for (const NetId value : values) time = std::max(time, nets_[value].time);
    return time;
  }

  void MakeLoops() {
    circuit_.loops = unit_.Extents();
    circuit_.group_loops = stage_.rank;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      circuit_.loops[axis] /= schedule_.unroll[axis];
      (axis < stage_.rank ? circuit_.groups : circuit_.steps) *= circuit_.loops[axis];
      (axis < stage_.rank ? circuit_.lanes : taps_) *= schedule_.unroll[axis];
      Shape weights(circuit_.loops.size());
      weights[axis] = 1;
      circuit_.counters.push_back({weights, {0, circuit_.loops[axis] - 1}});
    }
  }

  // In terms of the loops' counters, which are the variables.
  Expr InLane(const Expr& value, int64_t lane, int64_t tap) const {
    std::vector<Expr> axes(stage_.extents.size());
    int64_t copy = lane * taps_ + tap;
    for (int axis = stage_.axis_count() - 1; axis >= 0; --axis) {
      const int64_t unroll = schedule_.unroll[axis];
      axes[axis] = (circuit_.loops[axis] == 1 ? Expr(0) : Variable(axis) * unroll) + copy % unroll;
      copy /= unroll;
    }
    return Substitute(value, ExprKind::kAxis, axes);
  }

  std::optional<Affine> AsAffine(const Expr& index) const {
    if (index.type() != kIndexType) return std::nullopt;
    const LinearForm form = LinearForm::Of(index);
    Affine affine = {Shape(circuit_.loops.size()), form.constant};
    for (const auto& [atom, coefficient] : form.terms) {
      if (!atom.Is(ExprKind::kVariable)) return std::nullopt;
      affine.weights[atom.id()] = coefficient;
    }
    return affine;
  }

  NetId Follow(Affine affine) {
    Range range;
    for (size_t loop = 0; loop < affine.weights.size(); ++loop) {
      if (circuit_.loops[loop] == 1) affine.weights[loop] = 0;
      (affine.weights[loop] < 0 ? range.low : range.high) +=
          Wide(affine.weights[loop]) * (circuit_.loops[loop] - 1);
    }
    if (range.low == range.high) return nets_.Constant(affine.constant);
    std::vector<Counter>& counters = circuit_.counters;
    const size_t place =
        std::ranges::find(counters, affine.weights, &Counter::weights) - counters.begin();
    if (place == counters.size()) counters.push_back({affine.weights, range});
    return nets_.Add(nets_.Given(CounterSignal(place), range, 0), nets_.Constant(affine.constant));
  }

  NetId Lower(const Expr& expr) {
    if (const auto found = lowered_.find(expr); found != lowered_.end()) return found->second;
    const NetId net = LowerAnew(expr);
    return lowered_[expr] = net;
  }

  NetId LowerAnew(const Expr& expr) {
    if (expr.Is(ExprKind::kInt)) return nets_.Constant(ValueOf(expr.type(), expr.int_value()));
    if (expr.Is(ExprKind::kRead))
      return Dataflow::ReadsConstant(expr) ? ReadTable(expr) : ReadWindow(expr);
    if (const std::optional<Affine> affine = AsAffine(expr))
      return nets_.Wrap(Follow(*affine), Range::Of(kIndexType));
    std::vector<NetId> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(Lower(operand));
    return Operate(nets_, expr, operands);
  }

  NetId ReadWindow(const Expr& read) {
    const size_t index =
        std::ranges::find(circuit_.windows, read.id(), &Window::source) - circuit_.windows.begin();
    Window& window = circuit_.windows[index];
    int64_t bank = 0;
    NetId word = 0;
    if (std::optional<Affine> affine = AsAffine(read[0])) {
      bank = FloorModInt(affine->constant, window.banks);
      affine->constant = FloorDivInt(affine->constant, window.banks);
      for (int64_t& weight : affine->weights) weight /= window.banks;
      word = Follow(*affine);
    } else {
      word = Lower(read[0]);
    }
    // The ring's size is not known yet, so printing widens the word and adds where the inference
    // starts. That start is as old as the address.
    const int time = nets_[word].time;
    window.hold = std::max(window.hold, time);
    const std::string port = PortSignal(index, PlaceIn(window.ports, word));
    return nets_.Given(Slice(port, bank, window.element_bits), dataflow_.units[read.id()].range,
                       IsPort() ? 0 : time + 1);
  }

  NetId ReadTable(const Expr& read) {
    const Weights& weights = dataflow_.ConstantOf(read);
    const int64_t size = weights.values.size();
    if (weights.range.low == weights.range.high) return nets_.Constant(weights.range.low);
    if (const std::optional<int64_t> position = read[0].AsInt()) {
      return nets_.Constant(
          ValueOf(read.type(), weights.values.GetInt(std::clamp<int64_t>(*position, 0, size - 1))));
    }
    Table table = {.weights = &weights};
    Shape address(circuit_.loops.size());
    const std::optional<Affine> affine = AsAffine(read[0]);
    for (size_t loop = 0; affine && loop < address.size(); ++loop) {
      if (affine->weights[loop] == 0) continue;
      for (int64_t& weight : address) weight *= circuit_.loops[loop];
      address[loop] = 1;
      table.extents.push_back(circuit_.loops[loop]);
      table.strides.push_back(affine->weights[loop]);
    }
    const bool follows_loops = affine && table.Words() <= size;
    if (!follows_loops) table = {.weights = &weights, .extents = {size}, .strides = {1}};
    table.address = follows_loops ? Follow({address}) : Lower(read[0]);
    const auto [found, is_new] = tables_.try_emplace(
        {read.id(), table.address, table.extents, table.strides}, circuit_.tables.size());
    if (is_new) circuit_.tables.push_back(table);
    const int64_t column =
        PlaceIn(circuit_.tables[found->second].columns, follows_loops ? affine->constant : 0);
    return nets_.Given(Slice(TableSignal(found->second), column, weights.range.Bits()),
                       weights.range, nets_[table.address].time + 1);
  }

  void LowerAsPair(const Expr& first, const Expr& second) {
    if (!first.Is(ExprKind::kMul) || !second.Is(ExprKind::kMul) || lowered_.contains(first)) return;
    const int shared = first[0] == second[0] ? 0 : 1;
    if (first[shared] != second[shared] || first == second) return;
    const std::array factors = {Lower(first[shared]), Lower(first[1 - shared]),
                                Lower(second[1 - shared])};
    if (const auto products = MultiplyPair(nets_, factors[0], factors[1], factors[2])) {
      lowered_[first] = nets_.Wrap((*products)[0], Range::Of(first.type()));
      lowered_[second] = nets_.Wrap((*products)[1], Range::Of(first.type()));
    }
  }

  // Of every partial result, given that of a step's term.
  Range RangeOfSimple(ExprKind combine, Range initial, Range term) const {
    const Range all = Range::Of(unit_.type);
    if (combine == ExprKind::kMin || combine == ExprKind::kMax) return initial.Hull(term);
    const Range added = ProductRange(term, {0, circuit_.steps});
    const Range sums = {initial.low + added.low, initial.high + added.high};
    return combine == ExprKind::kAdd && all.Contains(sums) ? sums : all;
  }

  NetId Reduce(int64_t lane) {
    std::vector<NetId> terms;
    std::vector<Range> ranges;
    const std::optional<SimpleReduction> simple = MatchSimpleReduction(stage_);
    if (simple) {
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const Expr term = InLane(simple->term, lane, tap);
        if (schedule_.pairs && lane % 2 == 0 && lane + 1 < circuit_.lanes)
          LowerAsPair(term, InLane(simple->term, lane + 1, tap));
        terms.push_back(Lower(term));
      }
      terms = {OperateOnAll(nets_, simple->combine, terms, unit_.type)};
      ranges = {RangeOfSimple(simple->combine, nets_.RangeOf(Lower(stage_.initial[0])),
                              nets_.RangeOf(terms[0]))};
    } else {
      for (const Expr& value : stage_.values) {
        LowerAllButAccumulators(InLane(value, lane, 0), terms);
        ranges.push_back(Range::Of(value.type()));
      }
    }
    // What depends on an accumulator has one cycle.
    const int time = LatestOf(terms) + 1;
    nets_.set_longest_chain(0);
    const NetId is_first = nets_.DelayTo(nets_.Given(kFirstStepSignal, {0, 1}, 0), time);
    const size_t first = circuit_.accumulators.size();
    std::vector<NetId> before;
    for (size_t i = 0; i < ranges.size(); ++i) {
      before.push_back(nets_.Select(is_first, Lower(stage_.initial[i]),
                                    nets_.Given(AccumulatorSignal(first + i), ranges[i], time)));
    }
    for (size_t i = 0; i < ranges.size(); ++i) {
      const NetId next =
          simple ? OperateOnAll(nets_, simple->combine, {before[0], terms[0]}, unit_.type)
                 : LowerStep(InLane(stage_.values[i], lane, 0), before);
      circuit_.accumulators.push_back({ranges[i], nets_.DelayTo(next, time)});
    }
    nets_.set_longest_chain(static_cast<int>(schedule_.chain));
    // It is named apart from the value that is fed back, which is a cycle younger.
    const Range range = ranges[unit_.result];
    return nets_.Given(Slice(AccumulatorSignal(first + unit_.result), 0, range.Bits()), range,
                       time + 1);
  }

  static bool Accumulates(const Expr& expr) {
    return Contains(expr, [](const Expr& node) { return node.Is(ExprKind::kAccumulator); });
  }

  void LowerAllButAccumulators(const Expr& expr, std::vector<NetId>& parts) {
    if (!Accumulates(expr)) return parts.push_back(Lower(expr));
    for (const Expr& operand : expr.operands()) LowerAllButAccumulators(operand, parts);
  }

  NetId LowerStep(const Expr& expr, const std::vector<NetId>& accumulators) {
    if (!Accumulates(expr)) return Lower(expr);
    if (expr.Is(ExprKind::kAccumulator)) return accumulators[expr.id()];
    std::vector<NetId> operands;
    for (const Expr& operand : expr.operands())
      operands.push_back(LowerStep(operand, accumulators));
    return Operate(nets_, expr, operands);
  }

  const Dataflow& dataflow_;
  const Unit& unit_;
  const Stage& stage_;
  const UnitSchedule& schedule_;
  Circuit circuit_;
  Netlist& nets_ = circuit_.nets;
  int64_t taps_ = 1;
  absl::flat_hash_map<Expr, NetId> lowered_;
  std::map<std::tuple<int, NetId, Shape, Shape>, size_t> tables_;
};

}  // namespace

std::vector<NetId> Circuit::LiveNets() const {
  std::vector<NetId> roots = results;
  for (const Window& window : windows) {
    roots.insert(roots.end(), {window.needed, window.floor});
    roots.insert(roots.end(), window.ports.begin(), window.ports.end());
  }
  for (const Table& table : tables) roots.push_back(table.address);
  for (const RunningValue& accumulator : accumulators) roots.push_back(accumulator.next);
  return nets.Live(roots);
}

std::string CounterSignal(size_t counter) { return absl::StrCat("counter", counter); }
std::string AccumulatorSignal(size_t accumulator) { return absl::StrCat("total", accumulator); }
std::string TableSignal(size_t table) { return absl::StrCat("table", table, "_word"); }
std::string WindowSignal(size_t window, std::string_view part) {
  return absl::StrCat("in", window, "_", part);
}
std::string PortSignal(size_t window, size_t port) {
  return WindowSignal(window, absl::StrCat("word", port));
}

Circuit BuildCircuit(const Dataflow& dataflow, int unit, const UnitSchedule& schedule) {
  return CircuitBuilder(dataflow, dataflow.units[unit], schedule).Run();
}

}  // namespace hone::hardware
