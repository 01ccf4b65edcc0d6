#include "compiler/tensor/merge_axes.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/tensor/edit.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/size.h"

namespace hone {
namespace {

using enum ExprKind;

// Removes an axis from a stage's extents and renumbers the later ones. It must be unused.
void EraseAxis(Stage& stage, int axis) {
  std::vector<Expr> renumbered;
  renumbered.reserve(stage.axis_count());
  for (int a = 0; a < stage.axis_count(); ++a) renumbered.push_back(Axis(a > axis ? a - 1 : a));
  for (Expr& value : stage.values) value = Substitute(value, kAxis, renumbered);
  stage.extents.erase(stage.extents.begin() + axis);
  if (axis < stage.rank) --stage.rank;
}

// Folds dimension `d` of a tensor into dimension d + 1, or drops it if it is the last.
void EraseDimension(Workload& workload, int id, int d) {
  Tensor& tensor = workload.tensors[id];
  const bool has_next = d + 1 < std::ssize(tensor.shape);
  const bool is_unit = tensor.shape[d].AsInt() == 1;
  for (Stage& stage : workload.stages) {
    ReplaceReads(stage, id, [&](const Expr& read) {
      std::vector<Expr> indices = read.operands();
      if (has_next && !is_unit) indices[d + 1] = indices[d] * tensor.shape[d + 1] + indices[d + 1];
      indices.erase(indices.begin() + d);
      return Read(id, read.type(), std::move(indices));
    });
  }
  if (has_next) tensor.shape[d + 1] = Size::Of(tensor.shape[d] * tensor.shape[d + 1]);
  tensor.shape.erase(tensor.shape.begin() + d);
  if (!tensor.strides.empty()) tensor.strides.erase(tensor.strides.begin() + d);
}

// Pairs of neighbours that must be joined all together or not at all, each named by its first.
struct Merge {
  std::set<std::pair<int, int>> axes;        // (stage, axis)
  std::set<std::pair<int, int>> dimensions;  // (tensor, dimension)
};

class MergeFinder {
 public:
  explicit MergeFinder(const Workload& workload) : workload_(workload) {}

  // Adds the pair and all that it drags along. False if any of that cannot be joined.
  bool AddAxes(int index, int axis) {
    if (!merge_.axes.emplace(index, axis).second) return true;
    const Stage& stage = workload_.stages[index];
    if (axis + 1 >= stage.axis_count() || axis + 1 == stage.rank ||
        stage.extents[axis + 1].AsInt() == 0) {
      return false;
    }
    if (axis < stage.rank &&
        !std::ranges::all_of(
            stage.results, [&](int result) { return AddDimensions(result, axis); })) {
      return false;
    }
    return std::ranges::all_of(stage.values,
                               [&](const Expr& value) { return AddUses(value, stage, axis); });
  }

  // Two pairs in one stage or tensor would shift each other's numbers, so they do not qualify.
  std::optional<Merge> Result() const {
    const auto repeats = [](const auto& pairs) {
      return std::ranges::adjacent_find(pairs, {}, &std::pair<int, int>::first) != pairs.end();
    };
    if (repeats(merge_.axes) || repeats(merge_.dimensions)) return std::nullopt;
    return merge_;
  }

 private:
  // The two axes may appear only as one run: in one index, or in two neighbouring ones.
  bool AddUses(const Expr& expr, const Stage& stage, int axis) {
    const Expr outer = Axis(axis);
    const Expr inner = Axis(axis + 1);
    if (expr == outer || expr == inner) return false;
    const std::vector<Expr>& operands = expr.operands();
    for (int d = 0; d < std::ssize(operands); ++d) {
      if (expr.Is(kRead)) {
        if (IsRun(operands[d], stage, axis)) continue;
        if (operands[d] == outer && d + 1 < std::ssize(operands) && operands[d + 1] == inner &&
            workload_.tensors[expr.id()].shape[d + 1] == stage.extents[axis + 1]) {
          if (!AddDimensions(expr.id(), d++)) return false;
          continue;
        }
      }
      if (!AddUses(operands[d], stage, axis)) return false;
    }
    return true;
  }

  static bool IsRun(const Expr& index, const Stage& stage, int axis) {
    const std::optional<int64_t> outer = StrideAlong(index, Axis(axis));
    const std::optional<int64_t> inner = StrideAlong(index, Axis(axis + 1));
    return outer && inner && Size(*outer) == Size::Of(stage.extents[axis + 1]) * *inner;
  }

  bool AddDimensions(int id, int d) {
    if (!merge_.dimensions.emplace(id, d).second) return true;
    const Tensor& tensor = workload_.tensors[id];
    if (!tensor.strides.empty() &&
        Size::Of(tensor.strides[d]) != Size::Of(tensor.strides[d + 1] * tensor.shape[d + 1])) {
      return false;
    }
    if (tensor.IsInput()) return true;  // Any other read can multiply its indices out.
    if (!AddAxes(workload_.Producer(id), d)) return false;
    // A consumer that indexes the two apart, as a window does, would lose its bounds.
    for (int s = 0; s < std::ssize(workload_.stages); ++s) {
      for (const Expr& read : ReadsOf(workload_.stages[s])) {
        if (read.id() != id) continue;
        const bool is_split_index = read[d].Is(kFloorDiv) && read[d + 1].Is(kFloorMod) &&
                                    read[d].operands() == read[d + 1].operands();
        if (is_split_index) continue;
        if (!read[d].Is(kAxis) || read[d + 1] != Axis(read[d].id() + 1) ||
            !AddAxes(s, read[d].id())) {
          return false;
        }
      }
    }
    return true;
  }

  const Workload& workload_;
  Merge merge_;
};

void Apply(const Merge& merge, Workload& workload) {
  for (const auto& [tensor, d] : merge.dimensions) EraseDimension(workload, tensor, d);
  for (const auto& [index, axis] : merge.axes) {
    // Every use is now outer * extent + inner, so the inner axis can run over both.
    Stage& stage = workload.stages[index];
    for (Expr& value : stage.values) value = Substitute(value, Axis(axis), 0);
    stage.extents[axis + 1] = Size::Of(stage.extents[axis] * stage.extents[axis + 1]);
    EraseAxis(stage, axis);
  }
  for (Stage& stage : workload.stages) SimplifyStage(stage);
}

}  // namespace

void DropUnitAxes(Workload& workload) {
  for (int id = 0; id < std::ssize(workload.tensors); ++id) {
    for (int d = static_cast<int>(workload.tensors[id].shape.size()) - 1; d >= 0; --d) {
      if (workload.tensors[id].shape[d].AsInt() == 1) EraseDimension(workload, id, d);
    }
  }
  for (Stage& stage : workload.stages) {
    SimplifyStage(stage);
    for (int axis = stage.axis_count() - 1; axis >= 0; --axis) {
      if (stage.extents[axis].AsInt() == 1) EraseAxis(stage, axis);
    }
  }
}

void MergeAxes(Workload& workload) {
  for (int s = static_cast<int>(workload.stages.size()) - 1; s >= 0; --s) {
    for (int axis = workload.stages[s].axis_count() - 2; axis >= 0; --axis) {
      MergeFinder finder(workload);
      if (!finder.AddAxes(s, axis)) continue;
      if (const std::optional<Merge> merge = finder.Result()) Apply(*merge, workload);
    }
  }
}

}  // namespace hone
