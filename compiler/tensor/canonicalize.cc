#include "compiler/tensor/canonicalize.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/merge_axes.h"
#include "compiler/tensor/panels.h"

namespace hone {
namespace {

using enum ExprKind;

// Expressions are walked as trees, so repeated inlining must not let them double without end.
constexpr int kLargestInlinedSize = 1500;

// Whether the value only moves data about, so that repeating it costs nothing.
bool IsIndexMap(const Expr& value) { return value.Is(kRead) || value.Is(kFloat) || value.Is(kInt); }

double PointCount(std::span<const Expr> extents) {
  constexpr double kAnySize = 64;  // The form must not depend on typical values.
  double count = 1;
  for (const Expr& e : extents) count *= e.Is(kInt) ? e.int_value() : kAnySize;
  return count;
}

// Such weights stay narrow in memory, and widen in the registers of the product that uses them.
bool IsCompressedWeights(const Workload& workload, int index) {
  const Stage& stage = workload.stages[index];
  const auto is_constant = [&](const Expr& read) {
    return workload.tensors[read.id()].role == TensorRole::kConstant;
  };
  const std::vector<int> consumers = workload.Consumers(index);
  const Expr& value = stage.values[0];
  if (stage.IsReduction() || workload.tensors[stage.results[0]].role == TensorRole::kOutput ||
      !std::ranges::all_of(ReadsOf(stage), is_constant))
    return false;
  return (value.Is(kCast) && value[0].Is(kRead) && IsInPanels(value[0])) ||
         (consumers.size() == 1 && workload.stages[consumers[0]].IsReduction() &&
          Dequantizes(value));
}

// Whether its indices take more than strides to find, as those of a reflection or a gather do.
bool IsIrregular(const Expr& read) {
  return std::ranges::any_of(read.operands(), [](const Expr& index) {
    return Contains(index, [](const Expr& e) {
      return (e.Is(kRead) || e.Is(kSelect) || e.Is(kMin) || e.Is(kMax) || e.Is(kAbs)) &&
             Contains(e, [](const Expr& leaf) { return leaf.Is(kAxis); });
    });
  });
}

bool SlidesWindow(const Stage& stage, const Expr& read) {
  return std::ranges::any_of(read.operands(), [&](const Expr& index) {
    return Contains(index, [&](const Expr& e) { return e.Is(kAxis) && e.id() < stage.rank; }) &&
           Contains(index, [&](const Expr& e) { return e.Is(kAxis) && e.id() >= stage.rank; });
  });
}

bool ShouldInline(const Workload& workload, int index) {
  const Stage& stage = workload.stages[index];
  const int result = stage.results[0];
  if (stage.IsReduction() || workload.tensors[result].role == TensorRole::kOutput) return false;
  const Expr& value = stage.values[0];

  double evaluations = 0;  // Of the value, if it is inlined.
  for (const int c : workload.Consumers(index)) {
    const Stage& consumer = workload.stages[c];
    absl::flat_hash_set<Expr> distinct;
    int64_t size = consumer.values[0].size();
    for (const Expr& read : ReadsOf(consumer)) {
      if (read.id() != result) continue;
      if (value.Is(kRead) && IsIrregular(value) && SlidesWindow(consumer, read)) return false;
      distinct.insert(read);
      size += static_cast<int64_t>(value.size()) * read.size() / (stage.rank + 1);
    }
    if (size > kLargestInlinedSize) return false;
    // A border evaluates nothing.
    const std::optional<Padding> padding = MatchPadding(consumer);
    const double points = PointCount(padding ? stage.extents : consumer.extents);
    evaluations += static_cast<double>(distinct.size()) * points;
    // A reduction that is stored can end in registers, with this stage as its epilogue.
    if (consumer.IsReduction() && !IsIndexMap(value) &&
        std::ranges::any_of(ReadsOf(stage), [&](const Expr& read) {
          const int producer = workload.Producer(read.id());
          return producer >= 0 && workload.stages[producer].IsReduction() &&
                 workload.tensors[read.id()].shape == stage.extents;
        })) {
      return false;
    }
  }
  return IsIndexMap(value) || evaluations <= PointCount(stage.extents);
}

// Anything more would be evaluated in a routine's scalar loops, and perhaps many times.
bool IsViewForRoutine(const Workload& workload, int index) {
  const Stage& stage = workload.stages[index];
  return !stage.IsRoutine() && workload.tensors[stage.results[0]].role != TensorRole::kOutput &&
         IsIndexMap(stage.values[0]) && ReadsOf(stage).size() <= 1;
}

// Consumers first: once they are merged, a value that several of them read has a single use.
void InlineStages(Workload& workload, bool (*should)(const Workload&, int) = ShouldInline) {
  for (int s = static_cast<int>(workload.stages.size()) - 1; s >= 0; --s) {
    if (!should(workload, s)) continue;
    InlineStage(workload, s);
    workload.stages.erase(workload.stages.begin() + s);
  }
}

// Turns the sum of (a * scale) * b into (the sum of a * b) * scale, if the scale is the same for
// all terms and a * scale is a stage that only the sum reads. Attention then has no pass that
// normalises its weights.
bool MoveScaleAfterSum(Workload& workload, int index) {
  const Stage sum = workload.stages[index];
  const std::optional<SimpleReduction> reduction = MatchSimpleReduction(sum);
  const DType type = sum.values[0].type();
  if (!reduction || reduction->combine != kAdd || !reduction->term.Is(kMul) ||
      (type != DType::kFloat32 && type != DType::kFloat64) || sum.initial[0] != Constant(type, 0) ||
      !std::ranges::all_of(std::span(sum.extents).subspan(sum.rank),
                           [](const Expr& e) { return e.AsInt() != 0; })) {
    return false;
  }
  const Expr& scaled = reduction->term[0];
  const int producer = scaled.Is(kRead) ? workload.Producer(scaled.id()) : -1;
  if (producer < 0 || workload.stages[producer].IsReduction() ||
      workload.tensors[scaled.id()].role != TensorRole::kTemporary ||
      workload.Consumers(producer).size() != 1) {
    return false;
  }
  const Expr product = Substitute(workload.stages[producer].values[0], kAxis, scaled.operands());
  const auto is_summed = [&](const Expr& e) { return e.Is(kAxis) && e.id() >= sum.rank; };
  if (!product.Is(kMul) || !product[0].Is(kRead) || Contains(product[1], is_summed)) return false;

  const int unscaled = static_cast<int>(workload.tensors.size());
  Stage scaling{.results = sum.results,
                .extents = {sum.extents.begin(), sum.extents.begin() + sum.rank},
                .rank = sum.rank};
  workload.tensors.push_back({.type = type, .shape = scaling.extents});
  std::vector<Expr> element;
  for (int axis = 0; axis < sum.rank; ++axis) element.push_back(Axis(axis));
  scaling.values = {Read(unscaled, type, element) * product[1]};
  workload.stages[index].results = {unscaled};
  workload.stages[index].values = {Accumulator(0, type) + product[0] * reduction->term[1]};
  workload.stages.insert(workload.stages.begin() + index + 1, std::move(scaling));
  return true;
}

void MoveScalesAfterSums(Workload& workload) {
  bool moved = false;
  for (int s = 0; s < std::ssize(workload.stages); ++s) moved |= MoveScaleAfterSum(workload, s);
  if (!moved) return;
  RemoveDeadStages(workload);
  InlineStages(workload);
}

// Where an output merely copies a temporary, the temporary's stage writes the output.
void RemoveOutputCopies(Workload& workload) {
  for (size_t s = 0; s < workload.stages.size(); ++s) {
    const Stage copy = workload.stages[s];
    const Expr& source = copy.values[0];
    const int output = copy.results[0];
    if (copy.IsReduction() || copy.IsRoutine() || !source.Is(kRead) ||
        workload.tensors[output].role != TensorRole::kOutput ||
        workload.tensors[source.id()].role != TensorRole::kTemporary ||
        workload.tensors[source.id()].shape != copy.extents) {
      continue;
    }
    bool is_identity = true;
    for (int d = 0; d < copy.rank; ++d) {
      is_identity &= source[d] == Axis(d) || copy.extents[d].AsInt() == 1;
    }
    if (!is_identity) continue;
    workload.stages.erase(workload.stages.begin() + static_cast<ptrdiff_t>(s--));
    for (Stage& stage : workload.stages) {
      std::ranges::replace(stage.results, source.id(), output);
      ReplaceReads(stage, source.id(),
                   [&](const Expr& read) { return Read(output, read.type(), read.operands()); });
    }
  }
}

// A reduction over one element is its one term.
void RemoveEmptyReductions(Workload& workload) {
  for (Stage& stage : workload.stages) {
    const std::optional<SimpleReduction> reduction = MatchSimpleReduction(stage);
    if (reduction && stage.rank == stage.axis_count() &&
        stage.initial[0] == IdentityOf(reduction->combine, reduction->term.type())) {
      stage.initial.clear();
      stage.values = {reduction->term};
    }
  }
}

}  // namespace

Workload Canonicalize(Workload workload) {
  for (Stage& stage : workload.stages) SimplifyStage(stage);
  RemoveDeadStages(workload);
  RemoveOutputCopies(workload);
  DropUnitAxes(workload);
  if (workload.HasRoutine()) {
    InlineStages(workload, IsViewForRoutine);
    RemoveDeadStages(workload);
    return workload;
  }
  RemoveEmptyReductions(workload);
  InlineStages(workload);
  InlineStages(workload, IsCompressedWeights);
  MoveScalesAfterSums(workload);
  RemoveDeadStages(workload);
  MergeAxes(workload);
  RemoveOutputCopies(workload);
  RemoveDeadStages(workload);
  return workload;
}

}  // namespace hone
