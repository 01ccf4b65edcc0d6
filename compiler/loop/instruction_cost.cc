#include "compiler/loop/instruction_cost.h"

#include <algorithm>
#include <bit>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/target/adders.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/paired_term.h"

namespace hone::loop {
namespace {

using enum ExprKind;

constexpr double kAccumulatorLatency = 4;
constexpr double kLoopEntryCycles = 5;
// What an instruction costs even when its port is not the limit. Fitted to tuning records.
constexpr double kLoadCycles = 0.17;
constexpr double kStoreCycles = 1.3;
constexpr double kPrefetchCycles = 0.5;
constexpr double kMaskedCycles = 1;

double InstructionsFor(const Expr& node) {
  switch (node.kind()) {
    case kAdd:
    case kSub:
      return node[0].Is(kMul) || node[1].Is(kMul) ? 0 : 1;  // It fuses with the product.
    case kMul:
      return node.type() == DType::kInt32 ? 3 : 1;  // It is slow, and no sum fuses with it.
    case kWordAt:
      return 0;
    case kDot:
      return RowOf(node).cost;
    case kMin:
    case kMax:
      return node[1].operands().empty() ? 1 : 2;
    case kDiv:
    case kSqrt:
    case kReduceLanes:
      return 8;
    case kExp:
      return 12;
    case kErf:
    case kLog:
    case kSigmoid:
    case kTanh:
      return 20;
    case kPow:
      return 100;
    default:
      return 1;
  }
}

// Counts one run of the straight-line code that a store and the tile loops round it become.
// Unrolled copies share what does not depend on their loop.
class TileCounter {
 public:
  TileCounter(const Kernel& kernel, LoopStack loops) : kernel_(kernel), loops_(loops) {
    for (tile_start_ = loops.size(); tile_start_ > 0; --tile_start_) {
      const Profile& loop = *loops[tile_start_ - 1];
      if (!IsTileLoop(loop.loop()->kind)) break;
      if (loop.loop()->kind == LoopKind::kUnrolled) {
        if (unrolled_ == 0) neighbours_ = &loop;
        unrolled_ |= VariablesOf(loop.loop()->variable);
      } else {
        vector_ = loop.loop()->variable;
        lanes_ = loop.trips();
      }
    }
  }

  void AddTo(InstructionCost& total, const Store& store, double store_runs, const Target& target) {
    const auto [arithmetic_rate, load_rate, issue_rate] = target.pipelines;
    if (store.value.Is(kDot) && target.HasAny(RowOf(store.value).providers))
      row_ = &RowOf(store.value);
    multiplies_by_lanes_ = target.MultipliesByLanes();
    Count(store.value);
    const double copies = Copies(unrolled_);
    const double results = Copies(VariablesOf(store.offset));
    // Unless its additions are known to be free, a paired step counts as more than the three that
    // it stands for. It is then chosen by trials alone.
    if (AddsPairedTerm(store.value)) cost_.arithmetic = results * (AddsForFree(target) ? 2 : 3.5);
    // A repeated load is kept from one step to the next, beside each accumulator. If there is no
    // room for it, it is stored and loaded again.
    const double spilled =
        std::clamp((2 * results + 2 - target.vector_registers) / results, 0.0, 1.0);
    cost_.stores = spilled * std::min(repeated_loads_, cost_.loads - repeated_loads_);
    cost_.loads -= (1 - spilled) * repeated_loads_;
    const bool in_registers = kernel_.buffers[store.buffer].scope == BufferScope::kRegisters;
    if (!in_registers) {
      const bool interleaves = IsScattered(store.offset) && FillsOwnGaps(store.offset);
      const bool scatters = IsScattered(store.offset) && !interleaves;
      cost_.stores += copies * (scatters ? lanes_ : PiecesOfVector());
      if (scatters || interleaves) cost_.shuffles += copies * (scatters ? lanes_ : 2);
    }
    const double busy = std::max({(cost_.arithmetic + cost_.shuffles) / arithmetic_rate,
                                  cost_.loads / load_rate, cost_.stores});
    const double instructions =
        cost_.arithmetic + cost_.shuffles + cost_.loads + cost_.stores + 4 * cost_.masked;
    const bool accumulates = in_registers && Contains(store.value, [&](const Expr& e) {
                               return e.Is(kLoad) && e.id() == store.buffer;
                             });
    const double flowing = std::max(busy, instructions / issue_rate) + kLoadCycles * cost_.loads +
                           kStoreCycles * cost_.stores + kMaskedCycles * cost_.masked;
    const double cycles =
        std::max(flowing, accumulates ? kAccumulatorLatency * copies / results : 0);

    const double runs = store_runs / copies / lanes_;
    total.cycles += runs * cycles;
    total.code_size += instructions;
    total.tiles.push_back({.store = &store,
                           .loops = {loops_.begin(), loops_.end()},
                           .tile_start = tile_start_,
                           .runs = runs,
                           .results = results,
                           .copies = copies,
                           .lanes = lanes_,
                           .cycles = cycles,
                           .stalled = cycles - flowing,
                           .counts = cost_});
  }

 private:
  double Copies(uint64_t variables) const {
    double copies = 1;
    for (uint64_t bits = variables & unrolled_; bits != 0; bits &= bits - 1) {
      copies *= loops_[std::countr_zero(bits)]->trips();
    }
    return copies;
  }

  bool IsScattered(const Expr& offset) const {
    if (!vector_.defined()) return false;
    const std::optional<int64_t> stride = StrideAlong(offset, vector_);
    return stride != 0 && stride != 1;
  }

  // How many neighbouring copies go through consecutive elements. See kTransposedColumns.
  int64_t Columns(const Expr& offset) const {
    if (neighbours_ == nullptr || StrideAlong(offset, neighbours_->loop()->variable) != 1) return 1;
    return static_cast<int64_t>(neighbours_->trips());
  }

  bool FillsOwnGaps(const Expr& offset) const {
    return Columns(offset) <= kTransposedColumns && StrideAlong(offset, vector_) == Columns(offset);
  }

  // Lanes of a grouped convolution share their elements, and elements that lie close together take
  // one load and a shuffle. Indices that are data allow neither.
  double PiecesOfGather(const Expr& offset) const {
    if (Contains(offset, [](const Expr& e) { return e.Is(kLoad); })) return lanes_;
    std::vector<int64_t> variables(loops_.size());
    std::set<int64_t> offsets;
    for (int64_t& lane = variables[vector_.id()]; lane < std::max<int64_t>(lanes_, 1); ++lane) {
      offsets.insert(EvaluateIndex(offset, variables));
    }
    const bool are_close = *offsets.rbegin() - *offsets.begin() < 2 * static_cast<int64_t>(lanes_);
    return static_cast<double>(are_close ? std::min<size_t>(offsets.size(), 2) : offsets.size());
  }

  double PiecesOfVector() const { return std::popcount(static_cast<unsigned>(lanes_)); }

  // Returns the variables that the node depends on.
  uint64_t Count(const Expr& node) {
    if (node.operands().empty()) return VariablesOf(node);
    if (const auto found = seen_.find(node); found != seen_.end()) return found->second;
    uint64_t variables = 0;
    if (node.Is(kLoad)) {
      variables = VariablesOf(node);
      CountLoad(node, variables);
    } else {
      for (const Expr& operand : node.operands()) {
        const bool is_free = operand.type() == DType::kBool && node.Is(kSelect);
        variables |= is_free ? VariablesOf(operand) : Count(operand);
      }
      // Unrolling resolves a select on its variables, and a load's mask is its select.
      const bool vanishes =
          node.Is(kSelect) && ((VariablesOf(node[0]) & ~unrolled_) == 0 || node[1].Is(kLoad));
      if (!vanishes) cost_.arithmetic += Copies(variables) * InstructionsFor(node);
    }
    return seen_[node] = variables;
  }

  // A vector of long words takes two. One load may also serve several rows or steps.
  double LoadsFor(const Expr& load, uint64_t variables) const {
    if (!vector_.defined()) return 1;
    if ((variables & VariablesOf(vector_)) != 0)
      return row_ != nullptr ? static_cast<double>(ByteWidth(row_->word)) / 4 : 1;
    if (row_ != nullptr && row_->IsMatrix()) return 1.0 / row_->rows;
    for (const Profile* loop : loops_.subspan(tile_start_)) {
      const int64_t stride = StrideAlong(load[0], loop->loop()->variable).value_or(0);
      if (multiplies_by_lanes_ && stride * ByteWidth(load.type()) == 4 && loop->trips() >= 4)
        return 0.25;
    }
    return 1;
  }

  void CountLoad(const Expr& load, uint64_t variables) {
    if (kernel_.buffers[load.id()].scope == BufferScope::kRegisters) return;
    double copies = Copies(variables);
    if (IsScattered(load[0])) {
      double pieces = PiecesOfGather(load[0]);
      if (pieces > 2 && ByteWidth(load.type()) == 4 && Columns(load[0]) == kTransposedColumns) {
        pieces /= kTransposedColumns;
        cost_.shuffles += 2 * copies;
      }
      cost_.shuffles += copies * (pieces - 1);
      copies *= pieces;
    }
    cost_.loads += copies * LoadsFor(load, variables);
    if (load.operands().size() == 2) cost_.masked += copies;
    if (std::popcount(variables & unrolled_) < 2 || IsScattered(load[0])) return;
    // Windows overlap, so unrolled copies load the same elements.
    std::vector<double> trips(loops_.size(), 1);
    for (size_t i = tile_start_; i < loops_.size(); ++i) {
      if (loops_[i]->loop()->kind == LoopKind::kUnrolled) trips[i] = loops_[i]->trips();
    }
    repeated_loads_ += copies - Access(load.id(), load.type(), load[0], loops_).Elements(trips);
  }

  const Kernel& kernel_;
  LoopStack loops_;
  size_t tile_start_ = 0;
  uint64_t unrolled_ = 0;
  const Profile* neighbours_ = nullptr;  // The innermost unrolled loop.
  Expr vector_;
  double lanes_ = 1;
  const DotRow* row_ = nullptr;
  bool multiplies_by_lanes_ = false;
  absl::flat_hash_map<Expr, uint64_t> seen_;
  InstructionCounts cost_;
  double repeated_loads_ = 0;
};

void Walk(const Kernel& kernel, const Target& target, const Profile& profile,
          std::vector<const Profile*>& loops, InstructionCost& total) {
  if (profile.runs == 0) return;
  if (const auto* store = profile.statement->As<Store>()) {
    TileCounter(kernel, loops).AddTo(total, *store, profile.runs, target);
  } else if (profile.statement->As<Prefetch>() != nullptr) {
    total.prefetches += profile.runs;
    total.cycles += kPrefetchCycles * profile.runs;
  } else if (profile.statement->As<If>() != nullptr) {
    total.branches += profile.runs;
  }
  const For* loop = profile.loop();
  if (loop != nullptr && loop->kind == LoopKind::kSerial) {
    total.loop_runs += profile.runs;
    total.loop_iterations += profile.iterations;
    total.cycles += kLoopEntryCycles * profile.runs + 0.25 * profile.iterations;
  }
  if (loop != nullptr) loops.push_back(&profile);
  for (const Profile& child : profile.children) Walk(kernel, target, child, loops, total);
  if (loop != nullptr) loops.pop_back();
}

}  // namespace

InstructionCost CountInstructions(const Kernel& kernel, const Profile& phase,
                                  const Target& target) {
  InstructionCost total;
  std::vector<const Profile*> loops;
  Walk(kernel, target, phase, loops, total);
  return total;
}

}  // namespace hone::loop
