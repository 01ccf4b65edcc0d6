#include "compiler/schedule/cpu/tile_rule.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

#include "compiler/loop/statement.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/cpu/tile_shape.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/schedule/rewrites/pairs.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/paired_term.h"
#include "compiler/tensor/panels.h"

namespace hone::schedule {
namespace {

constexpr int64_t kMostStepsUnrolled = 32;
// An innermost reduced axis up to this long, such as a window's, may be unrolled whole.
constexpr int64_t kShortAxis = 8;
constexpr int64_t kWindowSteps = 9;  // The guess for such an axis: all of a 3x3 window.

constexpr int64_t kLanesOfLoad = 4;

// The costs of a vector, where a contiguous load or store is 1.
constexpr double kGather = 8;
constexpr double kScatteredSum = 3;       // Less than a gather, since many steps share the store.
constexpr double kWorstVectorCost = 2.5;  // As a multiple of the best axis's. Others get no trial.

// Where no operand is reused, a few vectors or rows hide the latency, and more only add code.
constexpr int64_t kMostCopiesWithoutReuse = 4;
// A vector of packed weights also keeps its word, its scale and its offset, beside its sums.
constexpr int kRegistersPerPackedVector = 8;

// Where a loop from tile to tile goes, outermost first.
enum class TilePlace : uint8_t { kNoReuse, kBlockOfSteps, kOuterPanel, kRows, kInnerPanel };

// A stage's loops, sorted by what they are for.
struct LoopGroups {
  std::vector<int> across_tiles;  // By axis.
  std::vector<int> reducing;
  std::vector<int> within_tile;
};

class Tiler {
 public:
  Tiler(Unit& unit, const Target& target, Schedule& schedule, Decider& decider)
      : unit_(unit),
        target_(target),
        schedule_(schedule),
        decider_(decider),
        lead_(unit.host_axes.empty() ? unit.host : unit.member),
        stage_(schedule.stage(lead_)),
        host_(schedule.stage(unit.host)),
        row_(RowOfStep(schedule.stage(unit.inner >= 0 ? unit.inner : lead_).values[0])),
        lanes_(VectorLanes(stage_, target)),
        tile_(TableLengths(stage_)) {
    if (unit.host_axes.empty()) {
      unit.host_axes.resize(stage_.rank);
      std::iota(unit.host_axes.begin(), unit.host_axes.end(), 0);
    }
  }

  void Run() {
    if (lead_ == unit_.host && unit_.member >= 0) AdoptMemberTables();
    ChooseVectorAxis();
    FindPanels();
    ChooseTile();
    if (IsSpatial(vector_axis_)) PackOperands();

    unit_.tile.assign(host_.axis_count(), 1);
    for (int axis = 0; axis < stage_.rank; ++axis) unit_.tile[HostAxis(axis)] = tile_[axis];
    const int host_vector_axis = IsSpatial(vector_axis_) ? HostAxis(vector_axis_) : -1;
    const LoopGroups host = lead_ == unit_.host
                                ? MakeLoops(lead_, tile_, vector_axis_, /*is_host=*/true)
                                : MakeLoops(unit_.host, unit_.tile, host_vector_axis, true);
    unit_.axis_loops = host.across_tiles;
    OrderTiles(host);
    if (unit_.member >= 0) PlaceMember(unit_.loops[host.across_tiles.size() - 1]);
    unit_.loops.insert(unit_.loops.end(), host.reducing.begin() + (unit_.depth != 0 ? 1 : 0),
                       host.reducing.end());
    unit_.loops.insert(unit_.loops.end(), host.within_tile.begin(), host.within_tile.end());
  }

 private:
  std::string Name(std::string_view decision) const {
    return unit_.name + "." + std::string(decision);
  }
  bool IsSpatial(int axis) const { return axis >= 0 && axis < stage_.rank; }
  int HostAxis(int axis) const { return unit_.host_axes[axis]; }
  int64_t Extent(int axis) const { return TypicalExtent(stage_.extents[axis]); }
  bool IsConstant(const Expr& factor) const {
    return IsMadeOfConstants(factor, ConstantTensors(schedule_.workload()));
  }

  // An axis that picks the member's cases is a table of the host's too.
  void AdoptMemberTables() {
    const std::vector<int64_t> lengths = TableLengths(schedule_.stage(unit_.member));
    for (const Expr& read : ReadsOf(stage_)) {
      for (size_t d = 0; read.id() == unit_.member && d < lengths.size(); ++d) {
        if (lengths[d] != 0 && read[d].Is(ExprKind::kAxis)) tile_[read[d].id()] = lengths[d];
      }
    }
  }

  // Roughly the cost of a step along `axis` in vectors, or nothing if nothing is contiguous there.
  std::optional<double> VectorCost(int axis) const {
    const Workload& workload = schedule_.workload();
    const std::vector<Expr> factors = Factors(stage_);
    if (!IsSpatial(axis) && factors.empty()) return std::nullopt;
    const bool stores_well = IsSpatial(axis) && HostAxis(axis) == host_.rank - 1;
    if (!stores_well && axis != stage_.rank - 1 &&
        std::ranges::none_of(ReadsOf(stage_), [&](const Expr& read) {
          return ElementStride(workload, read, axis) == 1;
        })) {
      return std::nullopt;
    }
    double cost = stores_well ? 1 : (stage_.IsReduction() ? kScatteredSum : 1 + kGather);
    for (const Expr& operand : factors.empty() ? stage_.values : factors) {
      if (IsContiguousAlong(workload, operand, axis)) continue;
      const bool may_pack = !factors.empty() && IsSpatial(axis);
      if (may_pack && IsConstant(operand)) continue;
      if (factors.empty() && IsShuffledAlong(workload, operand, axis)) continue;
      cost += may_pack && !ReuseAxes(stage_, operand).empty() ? 1 : kGather;
    }
    return cost * RoundUpInt(Extent(axis), lanes_) / Extent(axis);
  }

  // As in a search or a sort. Vectors gain such a stage little, and on an axis that is not fixed
  // its large body would be compiled again for each piece of the tail.
  bool ChasesIndices() const {
    constexpr int kLargeBody = 100;
    const auto is_gather = [](const Expr& read) {
      return std::ranges::any_of(read.operands(), IsData);
    };
    return stage_.values[0].size() > kLargeBody && std::ranges::any_of(ReadsOf(stage_), is_gather);
  }

  void ChooseVectorAxis() {
    std::vector<std::pair<double, int>> costs;
    for (int axis = stage_.axis_count() - 1; axis >= 0; --axis) {
      if (Extent(axis) <= 1 || tile_[axis] != 0) continue;
      if ((unit_.depth != 0 || unit_.inner >= 0 || IsPaired(stage_)) && !IsSpatial(axis)) continue;
      if (row_ != nullptr && row_->KeepsHalves() && !IsSpatial(axis)) continue;
      if (row_ != nullptr && row_->IsMatrix() && axis != stage_.rank - 1) continue;
      if (!stage_.extents[axis].Is(ExprKind::kInt) && ChasesIndices()) continue;
      if (const std::optional<double> cost = VectorCost(axis)) costs.emplace_back(*cost, axis);
    }
    // Along any other axis, weights that are in panels would need a second copy.
    const auto has_panels = [&](const auto& cost) { return !PanelsAlong(cost.second).empty(); };
    if (const auto found = std::ranges::find_if(costs, has_panels); found != costs.end())
      costs = {*found};
    if (costs.empty()) return;
    const auto [least, best] = std::ranges::min(costs, {}, &std::pair<double, int>::first);
    std::vector<int64_t> options;
    for (const auto& [cost, axis] : costs) {
      if (cost <= kWorstVectorCost * least) options.push_back(axis);
    }
    vector_axis_ = static_cast<int>(decider_.Decide(Name("vector"), options, best));
  }

  // The weights that a reduction finds laid out for vectors along `axis`.
  std::set<int> PanelsAlong(int axis) const {
    if (!stage_.IsReduction() || !IsSpatial(axis) || Contains(stage_.values[0], IsWordOfSeveral))
      return {};
    return ConstantsInPanels(schedule_.workload(), stage_, axis);
  }

  void FindPanels() {
    panels_ = PanelsAlong(vector_axis_);
    if (unit_.inner >= 0)
      panels_.merge(ConstantsInPanels(schedule_.workload(), schedule_.stage(unit_.inner)));
  }

  // With an inner sum, each result has two accumulators. Where registers are few, those of the
  // outer sum may spill, since they are used less often.
  int TileRegisters() const {
    constexpr int kFewest = 11;
    if (unit_.inner >= 0) return std::max(target_.vector_registers / 2, kFewest);
    return target_.vector_registers - TemporaryRegisters();
  }

  // The axes along which a reduction's tile may have rows, innermost first: those along which an
  // operand's vectors are reused, or else any.
  std::vector<int> RowAxes() const {
    std::vector<int> axes;
    for (const Expr& factor : Factors(stage_)) {
      if (axes.empty() && Contains(factor, Axis(vector_axis_))) axes = ReuseAxes(stage_, factor);
    }
    if (axes.empty()) axes = ReuseAxes(stage_, Axis(vector_axis_));
    return axes;
  }

  // What a step needs beside its operands: pmaddwd, unlike the others, has no accumulator.
  int TemporaryRegisters() const {
    return row_ != nullptr && row_->form == DotForm::kInt16 ? 2 : 0;
  }

  // Whether one load gives a row its operands for four steps.
  bool MultipliesByLanes() const {
    const int last = stage_.axis_count() - 1;
    if (!target_.MultipliesByLanes() || !IsContraction(stage_) || !IsSpatial(vector_axis_) ||
        Extent(last) < kLanesOfLoad ||
        (row_ != nullptr && (row_->IsMatrix() || row_->KeepsHalves())))
      return false;
    return std::ranges::any_of(Factors(stage_), [&](const Expr& factor) {
      const Expr& read = factor.Is(ExprKind::kWord) ? factor[0] : factor;
      return read.Is(ExprKind::kRead) && !Contains(read, Axis(vector_axis_)) &&
             ElementStride(schedule_.workload(), read, last) == 4 / ByteWidth(read.type());
    });
  }

  std::vector<TileShape> Shapes(TileShape whole, int64_t stacked) const {
    if (row_ != nullptr && row_->HasTiles()) {
      // Four tiles of sums. An inner sum's are scaled in vectors, so fewer may be better.
      std::vector<TileShape> shapes;
      for (const TileShape tiles : {TileShape{2, 2}, {1, 2}, {2, 1}, {1, 1}}) {
        shapes.push_back({std::clamp<int64_t>(whole.rows, 1, tiles.rows * row_->rows),
                          std::min(whole.vectors, tiles.vectors)});
      }
      if (unit_.inner >= 0) std::ranges::reverse(shapes);
      return shapes;
    }
    StepNeeds needs = {.is_paired = IsPaired(stage_)};
    if (MultipliesByLanes()) needs = {.registers_for_row = 1, .loads_for_row = 1.0 / kLanesOfLoad};
    if (row_ != nullptr && row_->IsMatrix())
      needs = {.registers_for_vector = 2,
               .registers_for_row = 0.5,
               .loads_for_row = 0.5,
               .rows_in_instruction = 2};
    return TileShapes(whole, stacked, TileRegisters(), needs, target_.pipelines);
  }

  // An axis along which what the vectors scatter or gather is contiguous, or -1. Unrolled, it
  // lets the code generator transpose in registers.
  int TransposedAxis() const {
    const int last = stage_.rank - 1;
    const auto extent = [&](int axis) { return stage_.extents[axis].AsInt().value_or(0); };
    if (vector_axis_ == last - 1 && extent(last) > 1 && extent(last) <= loop::kTransposedColumns)
      return last;
    for (const Expr& read : ReadsOf(stage_)) {
      if (ByteWidth(read.type()) != 4 ||
          IsContiguousAlong(schedule_.workload(), read, vector_axis_))
        continue;
      for (int axis = 0; axis < stage_.rank; ++axis) {
        if (extent(axis) >= loop::kTransposedColumns &&
            ElementStride(schedule_.workload(), read, axis) == 1) {
          return axis;
        }
      }
    }
    return -1;
  }

  void ChooseTile() {
    const bool has_tables = std::ranges::count(tile_, 0) != std::ssize(tile_);
    std::ranges::replace(tile_, 0, 1);
    if (vector_axis_ < 0) return;
    TileShape whole{1, CeilDivInt(Extent(vector_axis_), lanes_)};
    if (!stage_.IsReduction()) {
      const int64_t most =
          std::min<int64_t>(whole.vectors, has_tables ? 1 : kMostCopiesWithoutReuse);
      tile_[vector_axis_] =
          lanes_ * decider_.Decide(Name("vectors"), {1, std::min<int64_t>(most, 2), most}, 2);
      transposed_axis_ = has_tables || ChasesIndices() ? -1 : TransposedAxis();
      if (transposed_axis_ >= 0)
        tile_[transposed_axis_] =
            std::min<int64_t>(Extent(transposed_axis_), loop::kTransposedColumns);
      return;
    }
    row_axes_ = RowAxes();
    int64_t stacked = 1;
    if (row_axes_.size() > 1 && IsSpatial(vector_axis_) && (row_ == nullptr || !row_->IsMatrix())) {
      stacked = tile_[row_axes_[1]] = decider_.Decide(Name("stack"), {1, 2}, 1);
    }
    if (!row_axes_.empty()) whole.rows = Extent(row_axes_[0]);
    if (FieldsInWord(stage_) > 1)
      whole.vectors =
          std::min<int64_t>(whole.vectors, target_.vector_registers / kRegistersPerPackedVector);
    if (!IsSpatial(vector_axis_))
      whole.rows = std::min<int64_t>(whole.rows, kMostCopiesWithoutReuse);
    if (!panels_.empty()) whole.vectors = std::min(whole.vectors, kPanelWidth / lanes_);
    std::vector<TileShape> shapes = Shapes(whole, stacked);
    const auto straddles_panels = [&](const TileShape& shape) {
      return !panels_.empty() && kPanelWidth % (shape.vectors * lanes_) != 0;
    };
    if (!std::ranges::all_of(shapes, straddles_panels)) std::erase_if(shapes, straddles_panels);
    if (!row_axes_.empty() && SlidesVectors(stage_, row_axes_[0], vector_axis_)) {
      // With half the registers free, each vector is loaded once for all the windows that cover it.
      std::ranges::stable_partition(shapes, [&](const TileShape& shape) {
        return 2 * shape.rows * shape.vectors * stacked + 2 <= target_.vector_registers &&
               shape.rows > 2 * shape.vectors;
      });
    }
    std::vector<int64_t> options;
    for (const TileShape& shape : shapes) options.push_back(shape.Encode());
    const TileShape shape = TileShape::Decode(decider_.Decide(Name("tile"), options, options[0]));
    tile_[vector_axis_] = shape.vectors * lanes_;
    if (!row_axes_.empty()) tile_[row_axes_[0]] = shape.rows;
  }

  // Constants are always packed, since that is free. Other operands are if they are reused.
  void PackOperands() {
    for (const int tensor : panels_) {
      unit_.packed_axis = HostAxis(vector_axis_);
      schedule_.Prefetch(lead_, tensor);
    }
    const std::vector<Expr> factors = Factors(stage_);
    for (int f = 0; f < std::ssize(factors); ++f) {
      if (!Contains(factors[f], Axis(vector_axis_))) continue;
      const bool is_constant = IsConstant(factors[f]);
      if (is_constant && !panels_.empty()) continue;
      if (!is_constant &&
          (ReuseAxes(stage_, factors[f]).empty() ||
           (IsContiguousAlong(schedule_.workload(), factors[f], vector_axis_) &&
            !IsWordOfSeveral(factors[f]) && !decider_.DecideWhether(Name("pack"), false)))) {
        continue;
      }
      const bool stays_narrow =
          is_constant && Dequantizes(factors[f]) && CanPackReads(factors[f], vector_axis_);
      const int packed = stays_narrow || IsPaired(stage_)
                             ? schedule_.PackReads(lead_, f, vector_axis_, tile_[vector_axis_])
                             : schedule_.Pack(lead_, f, vector_axis_, tile_[vector_axis_]);
      unit_.packed_axis = HostAxis(vector_axis_);
      int64_t steps = 1;
      for (int axis = stage_.rank; axis < stage_.axis_count(); ++axis) steps *= Extent(axis);
      if (is_constant && steps > kMostStepsUnrolled &&
          decider_.DecideWhether(Name("prefetch"), true)) {
        schedule_.Prefetch(lead_, packed);
      }
    }
  }

  // On Arm every operand takes a register, and LLVM hoists the loads of later steps until it
  // spills.
  int64_t MostStepsWithoutSpills() const {
    constexpr int64_t kMostAccumulators = 20;
    int64_t results = 1;
    for (const int64_t size : tile_) results *= size;
    const bool is_crowded =
        target_.architecture == Architecture::kArm64 && results > kMostAccumulators * lanes_;
    return is_crowded ? 2 : kMostStepsUnrolled;
  }

  // How many steps of the reduction to unroll: a few, or whole axes from the innermost on.
  int64_t ChooseUnrolling() {
    const int last = stage_.axis_count() - 1;
    if (IsPaired(stage_)) return kPairedTurns;
    if (!IsSpatial(vector_axis_) || last < stage_.rank || unit_.inner >= 0 ||
        (row_ != nullptr && row_->HasTiles()))
      return 1;
    if (MultipliesByLanes()) return kLanesOfLoad;
    // With four pipes to fill, the loop's own instructions count.
    if (row_ != nullptr && row_->IsMatrix() && target_.pipelines.multiplies > 2 &&
        Extent(last) >= 4)
      return 4;
    std::vector<int64_t> options = {1};
    for (const int64_t few : {2, 4}) {
      if (Extent(last) >= 4 * few && few <= MostStepsWithoutSpills()) options.push_back(few);
    }
    // Each field of a packed word then has its own constant shift.
    if (const int64_t fields = FieldsInWord(stage_); fields > 1) return fields;
    int64_t whole_axes = 1;
    for (int axis = last; axis >= stage_.rank + (unit_.depth != 0 ? 1 : 0); --axis) {
      const std::optional<int64_t> extent = stage_.extents[axis].AsInt();
      if (!extent || *extent == 0 || *extent > kMostStepsUnrolled / whole_axes) break;
      whole_axes *= *extent;
      if (whole_axes <= kShortAxis || axis < last) options.push_back(whole_axes);
    }
    return decider_.Decide(Name("unroll"), options, Extent(last) < kShortAxis ? kWindowSteps : 2);
  }

  // Only a host steps from tile to tile. A member is asked for one tile at a time.
  LoopGroups MakeLoops(int name, const std::vector<int64_t>& tile, int vector_axis, bool is_host) {
    const Stage stage = schedule_.stage(name);
    LoopGroups groups;
    std::vector<int> vector_loops;
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      int loop = axis;
      int64_t copies = tile[axis];
      if (axis == vector_axis) {
        schedule_.Vectorize(name, loop);
        loop = schedule_.Split(name, loop, lanes_, Tail::kPeel);
        vector_loops = {axis};
        copies /= lanes_;
      }
      if (copies > 1) {
        schedule_.Unroll(name, loop);
        std::vector<int>& group = axis == vector_axis ? vector_loops : groups.within_tile;
        group.insert(axis == vector_axis ? group.begin() : group.end(), loop);
        if (!is_host && axis < stage.rank) continue;
        loop = schedule_.Split(name, loop, copies, Tail::kPeel);
      }
      (axis < stage.rank ? groups.across_tiles : groups.reducing).push_back(loop);
    }
    groups.within_tile.insert(groups.within_tile.end(), vector_loops.begin(), vector_loops.end());
    if (transposed_axis_ >= 0) {  // Its copies must be neighbours.
      std::erase(groups.within_tile, transposed_axis_);
      groups.within_tile.insert(groups.within_tile.end() - 1, transposed_axis_);
    }
    if (stage.IsReduction()) UnrollAndBlockSteps(name, groups.reducing);
    return groups;
  }

  void UnrollAndBlockSteps(int name, std::vector<int>& reducing) {
    int64_t steps = ChooseUnrolling();
    int64_t outermost_step = 1;
    for (int axis = stage_.axis_count() - 1; steps > 1; --axis) {
      schedule_.Unroll(name, axis);
      if (stage_.extents[axis].Is(ExprKind::kInt) && steps >= Extent(axis)) {
        steps /= Extent(axis);
        continue;
      }
      reducing.insert(reducing.begin() + (axis - stage_.rank),
                      schedule_.Split(name, axis, steps, Tail::kPeel));
      if (axis == stage_.rank) outermost_step = steps;
      break;
    }
    if (unit_.depth == 0) return;
    const int64_t factor = CeilDivInt(unit_.depth, outermost_step);
    reducing.insert(reducing.begin(), schedule_.Split(name, reducing[0], factor, Tail::kClamp));
  }

  // Axes that no operand is reused along go outermost. Then either the rows stream past one panel
  // of vectors, or the panels past one set of rows.
  void OrderTiles(const LoopGroups& host) {
    using enum TilePlace;
    std::vector<TilePlace> places(host_.rank, kNoReuse);
    for (const int axis : row_axes_) places[HostAxis(axis)] = kRows;
    if (IsSpatial(vector_axis_)) {
      const bool has_panels = !row_axes_.empty() && Extent(vector_axis_) > tile_[vector_axis_];
      const bool panel_stays =
          has_panels &&
          decider_.DecideWhether(Name("panel_outer"), IsContraction(stage_) || unit_.inner >= 0);
      places[HostAxis(vector_axis_)] = panel_stays ? kOuterPanel : kInnerPanel;
    }
    for (const TilePlace place : {kNoReuse, kBlockOfSteps, kOuterPanel, kRows, kInnerPanel}) {
      if (place == kBlockOfSteps && unit_.depth != 0) unit_.loops.push_back(host.reducing[0]);
      for (int axis = 0; axis < host_.rank; ++axis) {
        if (places[axis] == place) unit_.loops.push_back(host.across_tiles[axis]);
      }
    }
  }

  void PlaceMember(int loop) {
    std::vector<int64_t> tile = tile_;
    int vector_axis = vector_axis_;
    if (lead_ != unit_.member) {
      // The member's dimensions that the host indexes by its vector axis or by a table.
      tile.assign(schedule_.stage(unit_.member).axis_count(), 1);
      vector_axis = -1;
      for (const Expr& read : ReadsOf(stage_)) {
        for (int d = 0; read.id() == unit_.member && d < std::ssize(tile); ++d) {
          const Expr& index = read[d].Is(ExprKind::kFloorMod) ? read[d][0] : read[d];
          if (index.Is(ExprKind::kInt)) tile[d] = std::max(tile[d], index.int_value() + 1);
          if (!index.Is(ExprKind::kAxis)) continue;
          if (index.id() != vector_axis_) {
            tile[d] = tile_[index.id()];
          } else if (index == read[d]) {
            tile[vector_axis = d] = lanes_;
          }
        }
      }
    }
    PlaceTile(unit_.member, tile, vector_axis, {unit_.host, loop});
    if (unit_.inner >= 0) PlaceInnerSum();
  }

  void PlaceInnerSum() {
    constexpr int64_t kMostWordsUnrolled = 16;
    const Stage inner = schedule_.stage(unit_.inner);
    std::vector<int64_t> tile(inner.axis_count(), 1);
    int vector_axis = -1;
    for (int d = 0;
         const int axis : MatchOneToOne(stage_, unit_.inner).value_or(std::vector<int>())) {
      if (axis == vector_axis_) vector_axis = d;
      tile[d++] = tile_[axis];
    }
    PlaceTile(unit_.inner, tile, vector_axis, {lead_, stage_.rank});
    if (TypicalExtent(inner.extents.back()) <= kMostWordsUnrolled)
      schedule_.Unroll(unit_.inner, inner.rank);
  }

  void PlaceTile(int name, const std::vector<int64_t>& tile, int vector_axis,
                 const StageSchedule::Place& place) {
    const LoopGroups groups = MakeLoops(name, tile, vector_axis, /*is_host=*/false);
    std::vector<int> order = groups.across_tiles;
    order.insert(order.end(), groups.reducing.begin(), groups.reducing.end());
    order.insert(order.end(), groups.within_tile.begin(), groups.within_tile.end());
    schedule_.Reorder(name, order);
    schedule_.ComputeAt(name, place.host, place.loop);
  }

  Unit& unit_;
  const Target& target_;
  Schedule& schedule_;
  Decider& decider_;
  int lead_;     // The stage that the tile is shaped for: the reduction, if there is one.
  Stage stage_;  // Its definition, before packing.
  Stage host_;
  const DotRow* row_;  // Of the sum's instruction, or null.
  int lanes_;
  // These are in the lead's axes.
  std::vector<int64_t> tile_;
  int vector_axis_ = -1;
  int transposed_axis_ = -1;
  std::vector<int> row_axes_;
  std::set<int> panels_;  // The weights that need no packing.
};

}  // namespace

void TileUnit(Unit& unit, const Target& target, Schedule& schedule, Decider& decider) {
  Tiler(unit, target, schedule, decider).Run();
}

}  // namespace hone::schedule
