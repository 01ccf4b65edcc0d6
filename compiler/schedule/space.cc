// Reading guide. The rules run in four steps, each asking the Decider where there is a choice:
//   1. rewrites that change the stages (here);
//   2. grouping stages into units that share a register tile (here);
//   3. each unit's inner loops (tile_rule.h);
//   4. phases and tasks (task_rule.h).
#include "compiler/schedule/space.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/cpu/task_rule.h"
#include "compiler/schedule/cpu/tile_rule.h"
#include "compiler/schedule/decider.h"
#include "compiler/schedule/gpu/gpu_space.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/rewrites/dot.h"
#include "compiler/schedule/rewrites/dot_choice.h"
#include "compiler/schedule/rewrites/pairs.h"
#include "compiler/schedule/rewrites/split_sum.h"
#include "compiler/schedule/rewrites/strassen.h"
#include "compiler/schedule/rewrites/winograd.h"
#include "compiler/schedule/rewrites/winograd_1d.h"
#include "compiler/schedule/routines.h"
#include "compiler/schedule/scalar/scalar_rule.h"
#include "compiler/schedule/schedule.h"
#include "compiler/target/adders.h"
#include "compiler/target/c_target.h"
#include "compiler/tensor/edit.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

bool HasTables(const Stage& stage) {
  return std::ranges::any_of(TableLengths(stage), [](int64_t length) { return length != 0; });
}

// They save the most, and each further one would lengthen every compile.
std::vector<int> LargestTwo(std::vector<int> sizes) {
  if (sizes.size() > 2) sizes.erase(sizes.begin(), sizes.end() - 2);
  return sizes;
}

class Rules {
 public:
  Rules(const Target& target, Schedule& schedule, Decider& decider)
      : target_(target), schedule_(schedule), decider_(decider) {}

  void Run() {
    // Each algorithm makes the weights larger, or needs a copy of the data.
    if (!IsC(target_)) return ScheduleVectors();
    for (const int stage : RunningStages()) ChooseDot(stage);
    for (const int stage : RunningStages()) ChooseBorder(stage);
    const std::vector<Unit> units = TileAll();
    if (schedule_.status().ok()) FormStrips(units, schedule_, decider_);
  }

 private:
  void ScheduleVectors() {
    // Winograd's and Strassen's products of integers take a dot step. Those of floats are too
    // delicate to round.
    for (const int stage : RunningStages()) {
      if (CanMultiplyIn16Bits(stage)) ChooseAlgorithm(stage);
    }
    for (const int stage : RunningStages()) ChooseDot(stage);
    const std::vector<int> defined = RunningStages();
    for (const int stage : defined) {
      if (IsFloat(schedule_.workload().tensors[stage].type)) ChooseAlgorithm(stage);
    }
    for (const int stage : defined) ChooseParts(stage);
    for (const int stage : RunningStages()) ChoosePairs(stage);
    for (const int stage : RunningStages()) ChooseBorder(stage);

    const std::vector<Unit> units = TileAll();
    if (schedule_.status().ok()) FormTasks(units, target_, schedule_, decider_);
  }

  std::vector<Unit> TileAll() {
    std::vector<Unit> units;
    std::set<int> tiled;
    first_packing_ = static_cast<int>(schedule_.workload().tensors.size());
    // Tiling adds stages, so look again each time.
    for (std::vector<int> left = RunningStages(); !left.empty() && schedule_.status().ok();) {
      Unit& unit = units.emplace_back(FormUnit(left[0]));
      if (IsC(target_)) {
        TileScalars(unit, schedule_, decider_);
      } else {
        if (!unit.host_axes.empty()) unit.inner = InnerSum(unit.member);
        TileUnit(unit, target_, schedule_, decider_);
      }
      tiled.insert({unit.host, unit.member, unit.inner});
      left = RunningStages();
      std::erase_if(left, [&](int stage) { return tiled.contains(stage); });
    }
    return units;
  }

  // The stages that are not computed when compiling, consumers first.
  std::vector<int> RunningStages() const {
    const std::vector<bool> constant = ConstantTensors(schedule_.workload());
    std::vector<int> stages;
    for (const Stage& stage : schedule_.workload().stages) {
      if (!constant[stage.results[0]]) stages.insert(stages.begin(), stage.results[0]);
    }
    return stages;
  }

  // Names count each kind from the output back, so that like workloads get like names.
  std::string NextName(const std::string& kind) { return absl::StrCat(kind, counts_[kind]++); }

  // The temporary's only consumer, if it has one and that is no reduction.
  std::optional<int> SoleEpilogue(int stage) const {
    const std::vector<int> consumers = schedule_.Consumers(stage);
    if (consumers.size() != 1 || schedule_.stage(consumers[0]).IsReduction() ||
        schedule_.stage(stage).results.size() != 1 ||
        schedule_.workload().tensors[stage].role != TensorRole::kTemporary) {
      return std::nullopt;
    }
    return consumers[0];
  }

  bool CanMultiplyIn16Bits(int stage) const {
    return schedule_.workload().Producer(stage) >= 0 &&
           std::ranges::count(DotFormsFor(schedule_.stage(stage), target_), DotForm::kInt16) != 0;
  }

  // An instruction for bytes is twice as fast as those that an algorithm's wider operands need.
  bool HasByteInstruction(int stage) const {
    return std::ranges::any_of(DotFormsFor(schedule_.stage(stage), target_),
                               [](DotForm form) { return RowOf(form).TakesBytes(); });
  }

  // Of Winograd's sizes, those that more than halve the multiplications.
  std::vector<int> SizesThatBeatBytes(int index) const {
    constexpr int kSmallestSize = 33;
    std::vector<int> sizes = WinogradSizes(schedule_.workload(), index);
    std::erase_if(sizes, [](int size) { return size < kSmallestSize; });
    return sizes;
  }

  void ChooseDot(int stage) {
    if (schedule_.workload().Producer(stage) < 0) return;
    const std::vector<DotForm> forms = DotFormsFor(schedule_.stage(stage), target_);
    const DotForm form =
        forms.empty() ? DotForm::kNone : ChooseDotForm(forms, NextName("dot"), decider_);
    if (form == DotForm::kNone) return;
    const bool packs_window =
        CanPackWindow(schedule_.stage(stage), form) && DecideAlgorithm({1}) != 0;
    schedule_.Dot(stage, form, packs_window);
    if (!schedule_.stage(stage).IsReduction() &&
        (SoleEpilogue(stage) || form == DotForm::kIntoHalves) &&
        schedule_.workload().tensors[stage].role == TensorRole::kTemporary)
      schedule_.Inline(stage);
  }

  // A short sum of integers that gives each step of `outer` its term, or -1.
  int InnerSum(int outer) const {
    constexpr int64_t kMostSteps = 32;
    const Workload& workload = schedule_.workload();
    const Stage& stage = schedule_.stage(outer);
    if (stage.rank == 0 || stage.axis_count() != stage.rank + 1) return -1;
    for (const Expr& read : ReadsOf(stage)) {
      if (read.type() != DType::kInt32 ||
          workload.tensors[read.id()].role != TensorRole::kTemporary)
        continue;
      const Stage& inner = schedule_.stage(read.id());
      if (inner.axis_count() == inner.rank + 1 && inner.results.size() == 1 &&
          inner.extents.back().AsInt().value_or(kMostSteps + 1) <= kMostSteps &&
          schedule_.Consumers(read.id()).size() == 1 && MatchOneToOne(stage, read.id()) &&
          std::ranges::all_of(read.operands(), [](const Expr& i) { return i.Is(ExprKind::kAxis); }))
        return read.id();
    }
    return -1;
  }

  // 0 for the definition's own.
  int DecideAlgorithm(const std::vector<int>& others) {
    if (others.empty()) return 0;
    std::vector<int64_t> options = {0};
    options.insert(options.end(), others.begin(), others.end());
    return static_cast<int>(decider_.Decide(NextName(std::string(kAlgorithmDecision)), options, 0));
  }

  // Where the results are too few to give each thread a register tile, threads share the steps out.
  std::vector<int> PartsOfSum(const Stage& stage) const {
    constexpr int64_t kResultsForEachThread = 64;
    constexpr int64_t kFewestSteps = 128;
    constexpr int64_t kFewestTerms = 8192;  // In a part. A barrier takes about as long.
    int64_t results = 1;
    int64_t steps = 1;
    for (int axis = 0; axis < stage.axis_count(); ++axis)
      (axis < stage.rank ? results : steps) *= TypicalExtent(stage.extents[axis]);
    std::vector<int> options;
    for (int parts = 2; parts <= target_.threads; parts *= 2) {
      if (results * parts <= kResultsForEachThread * target_.threads &&
          steps >= parts * kFewestSteps && results * steps >= parts * kFewestTerms &&
          parts <= TypicalExtent(stage.extents[stage.rank]) && CanSplitSum(stage, parts))
        options.push_back(parts);
    }
    return options;
  }

  void ChooseParts(int stage) {
    if (schedule_.workload().Producer(stage) < 0) return;
    const Stage& definition = schedule_.stage(stage);
    // Shared panels and sums in blocks have a layout that parts would not follow.
    if (!definition.IsReduction() || InnerSum(stage) >= 0 ||
        Contains(definition.values[0], IsWordOfSeveral) ||
        !ConstantsInPanels(schedule_.workload(), definition).empty())
      return;
    if (const int parts = DecideAlgorithm(PartsOfSum(definition))) schedule_.SplitSum(stage, parts);
  }

  bool DecidePairs(int index) {
    return HasSeparateAdders(target_) && CanPair(schedule_.workload(), index) &&
           decider_.DecideWhether(NextName(std::string(kPairsDecision)), false);
  }

  void ChoosePairs(int stage) {
    if (has_strassen_ || !DecidePairs(schedule_.workload().Producer(stage))) return;
    schedule_.Pair(stage);
    const std::optional<int> epilogue = SoleEpilogue(stage);
    if (epilogue && !HasTables(schedule_.stage(*epilogue)) &&
        MatchOneToOne(schedule_.stage(*epilogue), stage))
      schedule_.Inline(stage);
  }

  void ChooseAlgorithm(int stage) {
    const Workload& workload = schedule_.workload();
    const int index = workload.Producer(stage);
    if (index < 0) return;
    if (HasByteInstruction(stage)) {
      if (const int size = DecideAlgorithm(SizesThatBeatBytes(index))) {
        schedule_.Winograd(stage, size);
        InlineIntoEpilogue(stage);
      }
      return;
    }
    if (const int levels = DecideAlgorithm(StrassenLevels(workload, index))) {
      has_strassen_ = true;
      schedule_.Strassen(stage, levels, DecidePairs(index));
      return;
    }
    if (const int size = DecideAlgorithm(WinogradSizes(workload, index))) {
      schedule_.Winograd(stage, size);
    } else if (const int length = DecideAlgorithm(LargestTwo(LineTileSizes(workload, index)))) {
      schedule_.WinogradLine(stage, length);
    } else {
      return;
    }
    InlineIntoEpilogue(stage);
  }

  // The epilogue joins the last transform, unless a border would shift it off the tiles.
  void InlineIntoEpilogue(int stage) {
    const std::optional<int> epilogue = SoleEpilogue(stage);
    if (epilogue && !MatchPadding(schedule_.stage(*epilogue)) &&
        MatchOneToOne(schedule_.stage(*epilogue), stage)) {
      schedule_.Inline(stage);
    }
  }

  // A border round an input is either copied, or tested for at each read.
  void ChooseBorder(int stage) {
    const Workload& workload = schedule_.workload();
    const std::optional<Padding> padding = MatchPadding(schedule_.stage(stage));
    const auto loads_words = [&](int consumer) {
      return Contains(schedule_.stage(consumer).values[0], IsWordOfSeveral);
    };
    if (!padding || !padding->inside.Is(ExprKind::kRead) ||
        !workload.tensors[padding->inside.id()].IsInput() ||
        workload.tensors[stage].role != TensorRole::kTemporary ||
        std::ranges::any_of(schedule_.Consumers(stage), loads_words)) {
      return;
    }
    if (decider_.DecideWhether(NextName("border") + ".inline", false)) schedule_.Inline(stage);
  }

  // 0 to sum the whole reduction in registers, else the size of a block of its first axis.
  int64_t ChooseDepth(const std::string& name, const Stage& stage) {
    constexpr int64_t kFewestSteps = 128;
    const DotRow* row = RowOfStep(stage.values[0]);
    if (!IsContraction(stage) || IsC(target_) || (row != nullptr && row->HasTiles())) return 0;
    int64_t inner_steps = 1;
    for (int axis = stage.rank + 1; axis < stage.axis_count(); ++axis) {
      inner_steps *= std::max<int64_t>(TypicalExtent(stage.extents[axis]), 1);
    }
    const int64_t extent = stage.extents[stage.rank].AsInt().value_or(0);
    std::vector<int64_t> options = {0};
    for (int64_t depth = 1; 3 * depth <= 2 * extent; depth *= 2) {
      if (depth * inner_steps >= kFewestSteps) options.push_back(depth);
    }
    return decider_.Decide(name + ".depth", options, 0);
  }

  Unit NameUnit(int name) {
    const Stage& stage = schedule_.stage(name);
    Unit unit{.host = name};
    if (stage.IsReduction()) {
      unit.name = NextName(IsContraction(stage) ? "product" : "reduce");
      unit.depth = ChooseDepth(unit.name, stage);
    } else if (name >= first_packing_) {
      unit.name = NextName("packing");
      unit.packs = true;
    } else {
      unit.name = NextName(MatchPadding(stage) ? "pad" : (HasTables(stage) ? "transform" : "map"));
    }
    return unit;
  }

  Unit FormUnit(int host) {
    if (blocked_.contains(host)) return blocked_.at(host);
    const Stage& stage = schedule_.stage(host);
    std::set<int> read;
    for (const Expr& one : ReadsOf(stage)) read.insert(one.id());
    for (const int producer : RunningStages()) {
      if (stage.rank == 0 || !read.contains(producer) || SoleEpilogue(producer) != host) continue;
      const Stage& member = schedule_.stage(producer);
      if (HasTables(stage)) {
        if (!HasTables(member) || IsC(target_)) continue;
        Unit unit = NameUnit(host);
        unit.member = producer;
        return unit;
      }
      const std::optional<std::vector<int>> host_axes = MatchOneToOne(stage, producer);
      if (!member.IsReduction() || !host_axes || member.rank == 0) continue;
      Unit unit = NameUnit(producer);
      if (unit.depth != 0) {  // Its blocks go outside the tiles, so its epilogue must wait.
        blocked_[producer] = unit;
        continue;
      }
      unit.host = host;
      unit.member = producer;
      unit.host_axes = *host_axes;
      return unit;
    }
    return NameUnit(host);
  }

  const Target& target_;
  Schedule& schedule_;
  Decider& decider_;
  std::map<std::string, int> counts_;
  std::map<int, Unit> blocked_;
  bool has_strassen_ = false;  // Its products are paired with it, or not at all.
  int first_packing_ = 0;      // The tensors from this one on pack operands.
};

}  // namespace

bool ShapesTasks(std::string_view decision) {
  return absl::StrContains(decision, kBlockDecision) || decision.ends_with(kStripDecision) ||
         decision.ends_with(".outermost");
}

bool ConcernsNeighbours(std::string_view decision) {
  return decision.starts_with(kAlgorithmDecision) || decision.ends_with(".outermost") ||
         decision.ends_with(".guest") || decision.ends_with(".prefetch");
}

Choices ChoicesOf(const Trace& trace) {
  Choices choices;
  for (const Decision& decision : trace.decisions) choices[decision.name] = decision.value;
  return choices;
}

absl::StatusOr<Trace> DeriveSchedule(const Workload& workload, const Target& target,
                                     const Choices& choices, Random* random) {
  if (workload.HasRoutine()) return ScheduleRoutines(target);
  Decider decider(choices, random);
  if (target.gpu) return DeriveGpuSchedule(workload, *target.gpu, decider);
  Schedule schedule(workload);
  Rules(target, schedule, decider).Run();
  HONE_RETURN_IF_ERROR(schedule.Validate());
  return Trace{decider.TakeDecisions(), schedule.steps()};
}

}  // namespace hone::schedule
