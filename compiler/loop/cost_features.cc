#include "compiler/loop/cost_features.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <utility>

#include "compiler/loop/access_pattern.h"
#include "compiler/tensor/paired_term.h"

namespace hone::loop {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
const TileCost kNoTile;

struct DescribedTile {
  const PhaseCost* phase;
  const TileCost* cost;
  double runs;  // On the busiest thread.
  std::vector<AccessPattern> accesses;

  double cycles() const { return runs * cost->cycles; }
};

class FeatureWriter {
 public:
  FeatureWriter(const Kernel& kernel, std::span<const PhaseCost> phases, double cycles,
                const Target& target)
      : kernel_(kernel), phases_(phases), cycles_(cycles), target_(target) {
    for (const PhaseCost& phase : phases) {
      for (const TileCost& tile : phase.instructions.tiles) {
        tiles_.push_back(
            {&phase, &tile, tile.runs * phase.share, DescribeAccesses(kernel, tile, target)});
      }
    }
    std::ranges::stable_sort(tiles_, std::greater(), &DescribedTile::cycles);
  }

  std::vector<float> Write() && {
    AddTargetAndSize();
    AddInstructionRates();
    AddTrafficRates();
    AddAccessRates();
    AddLongestPhase();
    AddTile(FindTile([](const DescribedTile&) { return true; }));
    // In a product that was the inner loop, and this is its epilogue, a copy or a transform.
    AddTile(FindTile([&](const DescribedTile& tile) {
      return Scope(tile.cost->store->buffer) != BufferScope::kRegisters;
    }));
    return std::move(features_);
  }

 private:
  void Add(double value) {
    features_.push_back(static_cast<float>(std::abs(value) < 1e30 ? value : kMissing));
  }
  BufferScope Scope(int buffer) const {
    const Buffer& described = kernel_.buffers[buffer];
    return described.HoldsWeights() ? BufferScope::kPrepared : described.scope;
  }
  double OfL1(double bytes) const { return bytes / static_cast<double>(target_.l1_bytes); }

  void AddPhaseRate(auto amount) {
    double sum = 0;
    for (const PhaseCost& phase : phases_) sum += amount(phase);
    Add(sum / cycles_);
  }

  void AddTileRate(auto amount) {
    double sum = 0;
    for (const DescribedTile& tile : tiles_) sum += tile.runs * amount(*tile.cost);
    Add(sum / cycles_);
  }

  void AddInstructionRate(auto amount) {
    double sum = 0;
    for (const DescribedTile& tile : tiles_) {
      for (const AccessPattern& access : tile.accesses) sum += tile.runs * amount(access);
    }
    Add(sum / cycles_);
  }

  // Tails repeat a tile, so only the hottest to touch a buffer in a phase counts.
  void AddBufferRate(BufferScope scope, auto amount) {
    std::map<std::pair<const PhaseCost*, int>, double> amounts;
    for (const DescribedTile& tile : tiles_) {
      for (const AccessPattern& access : tile.accesses) {
        if (Scope(access.buffer) == scope) {
          amounts.try_emplace({tile.phase, access.buffer}, amount(access));
        }
      }
    }
    double sum = 0;
    for (const auto& [place, value] : amounts) sum += value;
    Add(sum / cycles_);
  }

  void AddTargetAndSize() {
    Add(target_.vector_bytes);
    Add(target_.threads);
    Add(cycles_);
    Add(static_cast<double>(phases_.size()));
    Add(static_cast<double>(tiles_.size()));
    Add(static_cast<double>(kernel_.scratch_bytes + EvaluateExtent(kernel_.open_scratch_bytes)) /
        static_cast<double>(target_.l2_bytes));
  }

  void AddInstructionRates() {
    for (const auto counter :
         {&InstructionCost::cycles, &InstructionCost::loop_runs, &InstructionCost::loop_iterations,
          &InstructionCost::branches, &InstructionCost::prefetches}) {
      AddPhaseRate([&](const PhaseCost& p) { return p.instructions.*counter * p.share; });
    }
    AddPhaseRate([](const PhaseCost& p) { return p.instructions.code_size; });
    AddPhaseRate([](const PhaseCost& p) { return p.tasks * p.share; });
    AddPhaseRate(
        [&](const PhaseCost& p) { return p.cycles * (1 - 1 / (p.share * target_.threads)); });
    for (const auto counter :
         {&InstructionCounts::arithmetic, &InstructionCounts::loads, &InstructionCounts::stores,
          &InstructionCounts::shuffles, &InstructionCounts::masked}) {
      AddTileRate([&](const TileCost& tile) { return tile.counts.*counter; });
    }
    AddTileRate([](const TileCost& tile) { return tile.stalled; });
    AddTileRate([&](const TileCost& tile) {
      return tile.lanes * 4 < target_.vector_bytes ? tile.cycles : 0;
    });
    AddTileRate([](const TileCost& tile) { return tile.counts.masked > 0 ? tile.cycles : 0; });
    AddTileRate(
        [](const TileCost& tile) { return AddsPairedTerm(tile.store->value) ? tile.cycles : 0; });
  }

  void AddTrafficRates() {
    for (const auto part : {&MemoryCost::Bytes::weights, &MemoryCost::Bytes::data}) {
      for (const auto level : {&MemoryCost::into_l1, &MemoryCost::into_l2, &MemoryCost::touched}) {
        AddPhaseRate([&](const PhaseCost& p) { return p.memory.*level.*part; });
      }
      for (size_t size = 0; size < MemoryCost().into_other_sizes.size(); ++size) {
        AddPhaseRate([&](const PhaseCost& p) { return p.memory.into_other_sizes[size].*part; });
      }
    }
    AddPhaseRate([](const PhaseCost& p) { return p.memory.first_panel_bytes; });
    AddPhaseRate([](const PhaseCost& p) {
      return p.instructions.prefetches > 0 ? 0 : p.memory.touched.weights;
    });
  }

  void AddAccessRates() {
    using enum BufferScope;
    for (const bool stores : {false, true}) {
      AddInstructionRate([&](const AccessPattern& a) {
        return a.is_misaligned && a.is_store == stores ? a.instructions : 0;
      });
    }
    AddInstructionRate([](const AccessPattern& a) { return a.divisions * a.instructions; });
    AddInstructionRate([](const AccessPattern& a) { return a.is_vector ? 0 : a.instructions; });
    AddInstructionRate([](const AccessPattern& a) { return a.ways[0] > 8 ? a.instructions : 0; });
    for (const BufferScope scope : {kInput, kOutput, kShared, kPrepared, kScratch}) {
      AddBufferRate(scope, [](const AccessPattern& a) { return a.thread_bytes; });
      AddBufferRate(scope, [](const AccessPattern& a) { return a.thread_bytes / a.stream_bytes; });
    }
    for (const BufferScope scope : {kInput, kOutput, kShared}) {
      AddBufferRate(scope, [](const AccessPattern& a) { return a.foreign_bytes; });
    }
  }

  void AddLongestPhase() {
    const PhaseCost none;
    const PhaseCost& phase =
        phases_.empty() ? none : *std::ranges::max_element(phases_, {}, &PhaseCost::cycles);
    Add(phase.cycles / cycles_);
    Add(phase.tasks / target_.threads);
    Add(phase.cycles / (phase.tasks * phase.share));
    Add(phase.share * target_.threads);
    Add(phase.instructions.code_size);
    Add(OfL1(phase.memory.first_panel_bytes));
  }

  const DescribedTile* FindTile(auto matches) const {
    const auto found = std::ranges::find_if(tiles_, matches);
    return found == tiles_.end() ? nullptr : &*found;
  }

  void AddTile(const DescribedTile* tile) {
    const TileCost& cost = tile != nullptr ? *tile->cost : kNoTile;
    Add(tile != nullptr ? tile->cycles() / cycles_ : 0);
    Add(cost.results / target_.vector_registers);
    Add(cost.copies / cost.results);
    Add(cost.lanes * 4 / target_.vector_bytes);
    Add(cost.counts.loads / cost.copies);
    Add(cost.counts.arithmetic / cost.copies);
    Add(cost.counts.stores / cost.copies);
    Add(cost.counts.masked / cost.copies);
    Add(cost.cycles);
    AddRegisterPressure(tile);
    for (const size_t depth : RepeatingLoops(cost)) {
      Add(depth < cost.loops.size() ? cost.loops[depth]->trips() : kMissing);
    }
    // The busiest access to weights, and to data.
    for (const bool of_weights : {true, false}) {
      const AccessPattern* busiest = nullptr;
      for (size_t i = 0; tile != nullptr && i < tile->accesses.size(); ++i) {
        const AccessPattern& access = tile->accesses[i];
        if ((Scope(access.buffer) == BufferScope::kPrepared) == of_weights &&
            (busiest == nullptr || access.instructions > busiest->instructions)) {
          busiest = &access;
        }
      }
      AddAccess(busiest, cost.copies / cost.results, /*in_detail=*/!of_weights);
    }
  }

  // LLVM spills abruptly: when the accumulators and one step's vectors leave no register for a
  // temporary, or when unrolled steps share loads that it then keeps.
  void AddRegisterPressure(const DescribedTile* tile) {
    double vectors = 0;
    double loads = 0;
    double inputs = 0;
    for (size_t i = 0; tile != nullptr && i < tile->accesses.size(); ++i) {
      const AccessPattern& access = tile->accesses[i];
      if (access.is_store) continue;
      if (access.is_vector) vectors += access.instructions;
      loads += access.instructions;
      ++inputs;
    }
    const TileCost& cost = tile != nullptr ? *tile->cost : kNoTile;
    Add(target_.vector_registers - cost.results - vectors * cost.results / cost.copies);
    Add(target_.vector_registers - cost.results - (loads - cost.counts.loads));
    Add(inputs);
    Add(cost.copies);
  }

  // Packed weights are contiguous and aligned, so their sizes say all.
  void AddAccess(const AccessPattern* access, double steps, bool in_detail) {
    const size_t start = features_.size();
    const AccessPattern& pattern = access != nullptr ? *access : AccessPattern();
    Add(pattern.instructions / steps);
    for (const double bytes : pattern.bytes) Add(OfL1(bytes));
    if (in_detail) {
      Add(access != nullptr ? static_cast<double>(Scope(pattern.buffer)) : 0);
      Add(pattern.streams);
      Add(pattern.stream_bytes);
      for (const double ways : pattern.ways) Add(ways);
    }
    if (access == nullptr) std::fill(features_.begin() + start, features_.end(), kMissing);
  }

  const Kernel& kernel_;
  std::span<const PhaseCost> phases_;
  double cycles_;
  const Target& target_;
  std::vector<DescribedTile> tiles_;  // The hottest first.
  std::vector<float> features_;
};

}  // namespace

std::vector<float> ExtractFeatures(const Kernel& kernel, std::span<const PhaseCost> phases,
                                   double cycles, const Target& target) {
  return FeatureWriter(kernel, phases, cycles, target).Write();
}

}  // namespace hone::loop
