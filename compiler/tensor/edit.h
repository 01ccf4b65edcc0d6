// Edits to a workload that keep what it computes. Canonical forms and schedules are made of them.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/tensor/workload.h"

namespace hone {

void SimplifyStage(Stage& stage);

// Puts `replace(read)` in place of every read of `tensor` in the stage.
void ReplaceReads(Stage& stage, int tensor, absl::FunctionRef<Expr(const Expr& read)> replace);

// Copies the value of a stage that is no reduction into its consumers. The stage stays, unused.
void InlineStage(Workload& workload, int stage);

// Makes a reduction the formula `value`, and moves the stages from `first_added` on before it.
void ReplaceReduction(Workload& workload, int stage, size_t first_added, const Expr& value);

// If the tensor only gives something a border, and has one consumer, that adds both borders at
// once.
void MergeIntoNextBorder(Workload& workload, int tensor);

// For each stage, whether an output depends on it.
std::vector<bool> LiveStages(const Workload& workload);

// Drops dead stages and their tensors, and numbers the rest: inputs, temporaries, outputs.
void RemoveDeadStages(Workload& workload);

// A stage that is `inside` within a box and the constant `fill` around it.
struct Padding {
  std::vector<Expr> low, high;  // For each axis, the box is [low, high).
  Expr inside;
  Expr fill;
};
std::optional<Padding> MatchPadding(const Stage& stage);

}  // namespace hone
