#include "compiler/schedule/scalar/scalar_rule.h"

#include <algorithm>
#include <numeric>

#include "compiler/schedule/access.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/edit.h"

namespace hone::schedule {
namespace {

constexpr int64_t kLongestTileSide = 6;
constexpr int64_t kMostUnrolledTerms = 128;  // Code takes flash too.
constexpr int64_t kLongestBlockCopy = 16;    // In bytes.

std::vector<int64_t> CountsUpTo(int64_t most) {
  std::vector<int64_t> counts(std::max<int64_t>(most, 1));
  std::iota(counts.begin(), counts.end(), 1);
  return counts;
}

class ScalarTiler {
 public:
  ScalarTiler(Unit& unit, Schedule& schedule, Decider& decider)
      : unit_(unit),
        schedule_(schedule),
        decider_(decider),
        lead_(unit.member < 0 ? unit.host : unit.member),
        stage_(schedule.stage(lead_)),
        tile_(stage_.rank, 1) {
    if (unit.member >= 0) return;
    unit.host_axes.resize(stage_.rank);
    std::iota(unit.host_axes.begin(), unit.host_axes.end(), 0);
  }

  void Run() {
    const bool copies_blocks = !stage_.IsReduction() && ChooseRun();
    if (stage_.IsReduction() && stage_.rank > 0) {
      ChooseTile();
      PackWeights();
    }
    const int rank = schedule_.stage(unit_.host).rank;
    unit_.tile.assign(rank, 1);
    for (int axis = 0; axis < stage_.rank; ++axis) unit_.tile[unit_.host_axes[axis]] = tile_[axis];
    std::vector<int> within;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t side = unit_.tile[axis];
      if (side > 1) {
        copies_blocks ? schedule_.Vectorize(unit_.host, axis) : schedule_.Unroll(unit_.host, axis);
        within.push_back(axis);
      }
      unit_.axis_loops.push_back(side > 1 ? schedule_.Split(unit_.host, axis, side, Tail::kPeel)
                                          : axis);
    }
    unit_.loops = unit_.axis_loops;
    const std::vector<int> steps = stage_.IsReduction() ? UnrollSteps() : std::vector<int>();
    if (unit_.member < 0) unit_.loops.insert(unit_.loops.end(), steps.begin(), steps.end());
    unit_.loops.insert(unit_.loops.end(), within.begin(), within.end());
    if (unit_.member >= 0) PlaceMember(steps);
  }

 private:
  int64_t Decide(std::string_view name, std::vector<int64_t> options, int64_t guess) {
    return decider_.Decide(unit_.name + "." + std::string(name), std::move(options), guess);
  }
  int64_t Extent(int axis) const { return TypicalExtent(stage_.extents[axis]); }

  // Whether the run along the last axis is a plain copy, which goes by whole words.
  bool ChooseRun() {
    if (stage_.rank == 0) return false;
    const int last = stage_.rank - 1;
    const std::optional<Padding> padding = MatchPadding(stage_);
    const Expr& value = padding ? padding->inside : stage_.values[0];
    const bool is_copy =
        value.Is(ExprKind::kRead) && ElementStride(schedule_.workload(), value, last) == 1;
    tile_[last] = is_copy ? std::gcd(Extent(last), kLongestBlockCopy / ByteWidth(value.type()))
                          : Decide("unroll", CountsUpTo(std::min<int64_t>(Extent(last), 4)), 1);
    return is_copy;
  }

  // Columns lie along the last axis, and rows along one that reuses what the columns read.
  void ChooseTile() {
    const int columns = stage_.rank - 1;
    std::vector<int64_t> row_axes;
    for (const Expr& factor : Factors(stage_)) {
      if (!row_axes.empty() || !Contains(factor, Axis(columns))) continue;
      for (const int axis : ReuseAxes(stage_, factor)) {
        if (Extent(axis) > 1) row_axes.push_back(axis);
      }
    }
    // Floats have 32 registers of their own. Integers share 14 with the addresses.
    const bool has_room = IsFloat(stage_.values[0].type());
    const bool is_window = !row_axes.empty() && !IsContraction(stage_);
    const int64_t guess = is_window ? 1 : (row_axes.empty() || has_room ? 4 : 2);
    tile_[columns] =
        Decide("columns", CountsUpTo(std::min(Extent(columns), kLongestTileSide)), guess);
    if (row_axes.empty()) return;
    const auto rows = static_cast<int>(Decide("row_axis", row_axes, row_axes[0]));
    tile_[rows] = Decide("rows", CountsUpTo(std::min(Extent(rows), kLongestTileSide)),
                         is_window || has_room ? 3 : 2);
  }

  // Whole words are packed, and other weights keep their own width.
  void PackWeights() {
    const std::vector<Expr> factors = Factors(stage_);
    for (int f = 0; f < std::ssize(factors); ++f) {
      if (!IsMadeOfConstants(factors[f], ConstantTensors(schedule_.workload()))) continue;
      for (int axis = stage_.rank - 1; axis >= 0; --axis) {
        if (!Contains(factors[f], Axis(axis))) continue;
        if (IsWordOfSeveral(factors[f])) {
          schedule_.Pack(lead_, f, axis, tile_[axis]);
        } else if (tile_[axis] > 1 && CanPackReads(factors[f], axis)) {
          schedule_.PackReads(lead_, f, axis, tile_[axis]);
        }
        break;
      }
    }
  }

  // The loops of the reduction, of which the innermost are unrolled.
  std::vector<int> UnrollSteps() {
    const Stage stage = schedule_.stage(lead_);
    const int64_t most = kMostUnrolledTerms /
                         std::accumulate(tile_.begin(), tile_.end(), int64_t{1}, std::multiplies());
    std::vector<int64_t> options = {1};
    int64_t whole = 1;
    for (int axis = stage.axis_count() - 1; axis >= stage.rank && Extent(axis) > 0 && whole <= most;
         whole *= Extent(axis--)) {
      for (int64_t part = 2; part <= Extent(axis) && part * whole <= most; ++part) {
        if (Extent(axis) % part == 0 || (whole == 1 && part == 4)) options.push_back(part * whole);
      }
    }
    int64_t steps = Decide("unroll", options, IsContraction(stage) ? 4 : 9);
    std::vector<int> loops(stage.axis_count() - stage.rank);
    std::iota(loops.begin(), loops.end(), stage.rank);
    for (int axis = stage.axis_count() - 1; steps > 1; steps /= Extent(axis--)) {
      schedule_.Unroll(lead_, axis);
      if (steps < Extent(axis))
        loops.insert(loops.begin() + (axis - stage.rank),
                     schedule_.Split(lead_, axis, steps, Tail::kPeel));
    }
    return loops;
  }

  void PlaceMember(const std::vector<int>& steps) {
    std::vector<int> order;
    std::vector<int> within;
    for (int axis = 0; axis < stage_.rank; ++axis) {
      if (tile_[axis] > 1) schedule_.Unroll(lead_, axis);
      (tile_[axis] > 1 ? within : order).push_back(axis);
    }
    order.insert(order.end(), steps.begin(), steps.end());
    order.insert(order.end(), within.begin(), within.end());
    schedule_.Reorder(lead_, order);
    schedule_.ComputeAt(lead_, unit_.host, unit_.axis_loops.back());
  }

  Unit& unit_;
  Schedule& schedule_;
  Decider& decider_;
  int lead_;     // The reduction, if there is one.
  Stage stage_;  // Its definition, before packing.
  std::vector<int64_t> tile_;
};

// The units that only copy, and only for this one's reduction.
std::vector<const Unit*> CopiesFor(const Unit& root, std::span<const Unit> units,
                                   const Schedule& schedule) {
  std::vector<int> readers = {root.member < 0 ? root.host : root.member};
  std::vector<const Unit*> copies;
  if (!schedule.stage(readers[0]).IsReduction()) return copies;
  for (const Unit& unit : units) {
    const std::vector<int> consumers = schedule.Consumers(unit.host);
    if (unit.member >= 0 || schedule.stage(unit.host).IsReduction() ||
        schedule.workload().tensors[unit.host].role != TensorRole::kTemporary ||
        consumers.size() != 1 || std::ranges::count(readers, consumers[0]) == 0)
      continue;
    copies.push_back(&unit);
    readers.push_back(unit.host);
  }
  return copies;
}

// The host's axes along which a strip reads only a part of the copy.
std::vector<int64_t> StripAxes(const Unit& root, int copy, const Schedule& schedule) {
  const Stage& lead = schedule.stage(root.member < 0 ? root.host : root.member);
  std::vector<int64_t> axes;
  for (int axis = 0; axis < lead.rank; ++axis) {
    const auto moves = [&](const Expr& read) {
      return read.id() == copy && Contains(read, Axis(axis));
    };
    if (TypicalExtent(lead.extents[axis]) > root.tile[root.host_axes[axis]] &&
        std::ranges::any_of(ReadsOf(lead), moves))
      axes.push_back(root.host_axes[axis]);
  }
  return axes;
}

}  // namespace

void TileScalars(Unit& unit, Schedule& schedule, Decider& decider) {
  ScalarTiler(unit, schedule, decider).Run();
}

void FormStrips(std::span<const Unit> units, Schedule& schedule, Decider& decider) {
  for (const Unit& unit : units) {
    std::vector<int> loops = unit.loops;
    const std::vector<const Unit*> copies = CopiesFor(unit, units, schedule);
    const std::vector<int64_t> axes =
        copies.empty() ? std::vector<int64_t>() : StripAxes(unit, copies[0]->host, schedule);
    if (!axes.empty()) {
      const int64_t axis = decider.Decide(unit.name + ".strip_axis", axes, axes[0]);
      const int64_t tiles =
          decider.Decide(unit.name + std::string(kStripDecision), {1, 2, 3, 4, 8, 16, 32}, 1);
      loops.insert(loops.begin(),
                   schedule.Split(unit.host, unit.axis_loops[axis], tiles, Tail::kPeel));
      for (const Unit* copy : copies) schedule.ComputeAt(copy->host, unit.host, loops[0]);
    }
    schedule.Reorder(unit.host, loops);
  }
}

}  // namespace hone::schedule
