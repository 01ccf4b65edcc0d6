// Bounds inference: which part of a producer its consumers read.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/schedule/loop_builder.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// What lowering needs to know of a stage's definition.
struct StageFacts {
  StageFacts(const Workload& workload, const Stage& stage);

  // A read that only a select keeps within its tensor.
  bool IsGuarded(const Expr& read) const;
  // Whether the bounds of an index lie within an open extent, for any part of the stage.
  bool StaysInside(const Expr& index, const Expr& extent) const;

  mutable absl::flat_hash_map<std::pair<Expr, Expr>, bool> stays_inside;  // The answers so far.

  const Stage* stage;
  std::optional<Padding> padding;
  std::vector<Expr> values;  // Without the border, which lowering fills separately.
  std::vector<Expr> reads;   // Of `values`, each once.
  std::vector<Expr> guarded_reads;
  // Those of them with an index that is data, and that only a condition on data keeps inside.
  std::vector<Expr> reads_to_clamp;
  Expr step_limit;  // See masked_steps.h.
};

// What guarded reads need of the fact that `condition` is `truth`. A guard is a copy, reads and
// all, so nested ones would multiply if they kept conditions on data.
Expr GuardOf(const Expr& condition, bool truth);

Region WholeRegion(std::span<const Expr> extents);

// The part of `region` that is not border.
Region Interior(const Padding& padding, Region region, const LoopBuilder& loops);

// Without the steps of a reduction that a mask hides from all of `region`.
Region WithoutMaskedSteps(const StageFacts& facts, Region region, const LoopBuilder& loops);

// A condition that holds where no range is empty.
Expr IsNonEmpty(const Region& region, const LoopBuilder& loops);

// Grows needed[t], for each tensor t that `wanted` marks, to cover what the stage reads of it when
// its axes run over `region`.
void AddRequirements(const Workload& workload, const StageFacts& facts, const Region& region,
                     const std::vector<bool>& wanted, LoopBuilder& loops,
                     std::vector<std::optional<Region>>& needed);

// The smallest box round both.
Region Hull(const Region& a, const Region& b, const LoopBuilder& loops);

}  // namespace hone::schedule
