#include "compiler/schedule/access.h"

#include <algorithm>

#include "compiler/schedule/rewrites/pack.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/panels.h"
#include "compiler/tensor/simplify.h"

namespace hone::schedule {

using enum ExprKind;

int64_t TypicalExtent(const Expr& extent) { return EvaluateExtent(extent); }

bool IsData(const Expr& expr) {
  return Contains(expr, [](const Expr& node) { return node.Is(kRead) || node.Is(kLoad); });
}

std::optional<int64_t> ElementStride(const Workload& workload, const Expr& read, int axis) {
  const Tensor& tensor = workload.tensors[read.id()];
  const std::vector<Expr> strides =
      tensor.strides.empty() ? DenseStrides(tensor.shape) : tensor.strides;
  Expr offset = 0;
  for (size_t d = 0; d < strides.size(); ++d) offset = offset + read[d] * strides[d];
  return StrideAlong(offset, Axis(axis));
}

bool IsContiguousAlong(const Workload& workload, const Expr& expr, int axis) {
  return !Contains(expr, [&](const Expr& node) {
    if (!node.Is(kRead)) return false;
    const std::optional<int64_t> stride = ElementStride(workload, node, axis);
    return stride != 0 && stride != 1;
  });
}

bool IsShuffledAlong(const Workload& workload, const Expr& expr, int axis) {
  constexpr int64_t kPeriod = 16;
  const Simplifier simplifier;
  const Expr plain = Rewrite(expr, [&](const Expr& read) {
    if (!read.Is(kRead) || read.operands().empty() || IsData(read.operands().back())) return read;
    std::vector<Expr> indices = read.operands();
    const Expr later = Substitute(indices.back(), Axis(axis), Axis(axis) + kPeriod);
    if (simplifier.Simplify(later - indices.back()).AsInt() == kPeriod) indices.back() = Axis(axis);
    return Read(read.id(), read.type(), std::move(indices));
  });
  return IsContiguousAlong(workload, plain, axis);
}

std::vector<int> ReuseAxes(const Stage& stage, const Expr& factor) {
  std::vector<int> axes;
  for (int axis = stage.rank - 1; axis >= 0; --axis) {
    if (stage.extents[axis].AsInt() != 1 && !Contains(factor, Axis(axis))) axes.push_back(axis);
  }
  return axes;
}

bool IsContraction(const Stage& stage) {
  const std::vector<Expr> factors = Factors(stage);
  return factors.size() == 2 && !ReuseAxes(stage, factors[0]).empty() &&
         !ReuseAxes(stage, factors[1]).empty();
}

bool SlidesVectors(const Stage& stage, int row_axis, int vector_axis) {
  const auto slides = [&](const Expr& index) {
    return Contains(index, Axis(row_axis)) &&
           Contains(index, [&](const Expr& e) { return e.Is(kAxis) && e.id() >= stage.rank; });
  };
  return std::ranges::any_of(ReadsOf(stage), [&](const Expr& read) {
    return std::ranges::any_of(read.operands(), slides) &&
           read.operands().back() == Axis(vector_axis);
  });
}

std::vector<int64_t> TableLengths(const Stage& stage) {
  constexpr int64_t kLongestTable = 8;
  constexpr int64_t kLargestTile = 64;
  std::vector<int64_t> lengths(stage.axis_count());
  if (stage.IsReduction()) return lengths;
  int64_t tile = 1;
  Visit(stage.values[0], [&](const Expr& node) {
    if (!node.Is(kSelect) || !node[0].Is(kEqual) || !node[0][1].Is(kInt)) return;
    // Whatever else goes round with a short period is part of the same pattern.
    Visit(node, [&](const Expr& part) {
      const bool is_periodic = part.Is(kFloorMod) && part[0].Is(kAxis) && node[0][0].Is(kFloorMod);
      if (!is_periodic && !(part.Is(kAxis) && part == node[0][0])) return;
      const int axis = is_periodic ? part[0].id() : part.id();
      const int64_t length = TypicalExtent(is_periodic ? part[1] : stage.extents[axis]);
      if (lengths[axis] != 0 || length < 2 || length > kLongestTable) return;
      if (tile * length > kLargestTile) return;
      lengths[axis] = length;
      tile *= length;
    });
  });
  return lengths;
}

std::optional<std::vector<int>> MatchOneToOne(const Stage& consumer, int tensor) {
  std::vector<Expr> reads = ReadsOf(consumer);
  std::erase_if(reads, [&](const Expr& read) { return read.id() != tensor; });
  if (reads.empty() || std::ranges::count(reads, reads[0]) != std::ssize(reads))
    return std::nullopt;
  std::vector<int> followed;
  std::vector<int> uses(consumer.axis_count());
  for (const Expr& index : reads[0].operands()) {
    int stepping = -1;
    for (const auto& [atom, coefficient] : LinearForm::Of(index).terms) {
      if (!atom.Is(kAxis) || coefficient < 0) return std::nullopt;
      ++uses[atom.id()];
      if (coefficient == 1) stepping = atom.id();
    }
    if (stepping < 0) return std::nullopt;
    followed.push_back(stepping);
  }
  if (std::ranges::count(uses, 1) != std::ssize(uses)) return std::nullopt;
  return followed;
}

int64_t FieldsInWord(const Stage& stage) {
  constexpr int64_t kMostFields = 16;
  int64_t fields = 1;
  Visit(stage.values[0], [&](const Expr& shift) {
    if (!shift.Is(kShiftRight)) return;
    Visit(shift[1], [&](const Expr& e) {
      if (e.Is(kFloorMod) && e[0] == Axis(stage.axis_count() - 1) && e[1].AsInt() <= kMostFields)
        fields = std::max(fields, e[1].AsInt().value_or(1));
    });
  });
  return fields;
}

std::set<int> ConstantsInPanels(const Workload& workload, const Stage& stage, int axis) {
  std::set<int> tensors;
  for (const Expr& read : ReadsOf(stage)) {
    if (workload.tensors[read.id()].role == TensorRole::kConstant && IsInPanels(read) &&
        (axis < 0 || read.operands().back()[0] == Axis(axis)))
      tensors.insert(read.id());
  }
  return tensors;
}

int VectorLanes(const Stage& stage, const Target& target) {
  // Bytes that are only moved or compared fill a vector. Arithmetic is in 32 bits or more.
  const auto is_byte = [](const auto& self, const Expr& e) -> bool {
    if (!IsInteger(e.type()) || ByteWidth(e.type()) != 1 || e.Is(kMul)) return false;
    if (e.Is(kRead)) return std::ranges::none_of(e.operands(), IsData);
    const auto parts = std::span(e.operands()).subspan(e.Is(kSelect) && !IsData(e[0]) ? 1 : 0);
    return std::ranges::all_of(parts, [&](const Expr& part) { return self(self, part); });
  };
  const auto is_dense = [&](const Expr& read) {
    return read.operands().empty() ||
           StrideAlong(read.operands().back(), Axis(stage.rank - 1)) == 1;
  };
  if (stage.rank > 0 && is_byte(is_byte, stage.values[0]) &&
      std::ranges::all_of(ReadsOf(stage), is_dense)) {
    return target.vector_bytes;
  }
  const auto width = [](DType type) { return std::max<int64_t>(ByteWidth(type), 4); };
  int64_t widest = width(stage.values[0].type());
  // Indices and masks that are read beside floats do not make the floats wider.
  for (const Expr& read : ReadsOf(stage)) {
    if (IsFloat(read.type()) == IsFloat(stage.values[0].type())) {
      widest = std::max(widest, width(read.type()));
    }
  }
  return static_cast<int>(target.vector_bytes / widest);
}

}  // namespace hone::schedule
