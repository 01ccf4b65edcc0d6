#include "compiler/passes/fusion/strided_layout.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "compiler/tensor/polynomial.h"

namespace hone::passes {

double Roughly(const Size& stride) {
  constexpr double kLargeSize = 1000;
  if (stride.IsFixed()) return static_cast<double>(stride.value());
  const Polynomial polynomial(stride);
  double sum = 0;
  for (const auto& [atoms, coefficient] : polynomial.terms())
    sum += std::abs(static_cast<double>(coefficient)) * std::pow(kLargeSize, atoms.size());
  return sum;
}

StridedLayout DenseLayout(const Sizes& shape) {
  StridedLayout layout{.shape = shape, .strides = Sizes(shape.size(), 0)};
  if (shape.Product() == 0) return layout;
  Size stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) layout.strides[axis] = stride;
    stride *= shape[axis];
  }
  return layout;
}

Runs Coalesce(const Runs& runs) {
  Runs coalesced;
  for (const Run& run : runs) {
    if (run.extent == 1) continue;
    if (!coalesced.empty() && coalesced.back().stride == run.extent * run.stride) {
      coalesced.back() = {.extent = coalesced.back().extent * run.extent, .stride = run.stride};
    } else {
      coalesced.push_back(run);
    }
  }
  return coalesced;
}

std::optional<std::vector<Runs>> DealToAxes(const Runs& runs, const Sizes& shape) {
  Runs left = Coalesce(runs);
  std::ranges::reverse(left);
  std::vector<Runs> dealt(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (Size wanted = shape[axis]; wanted != 1;) {
      if (left.empty()) return std::nullopt;
      Run& run = left.back();
      const Size taken = run.extent.DividedExactly(wanted) ? wanted : run.extent;
      const std::optional<Size> still_wanted = wanted.DividedExactly(taken);
      if (!still_wanted) return std::nullopt;
      wanted = *still_wanted;
      run.extent = run.extent.DividedExactly(taken).value_or(1);
      dealt[axis].push_back({.extent = taken, .stride = run.stride * run.extent});
      if (run.extent == 1) left.pop_back();
    }
  }
  return left.empty() ? std::optional(dealt) : std::nullopt;
}

std::optional<StridedLayout> Reshape(const StridedLayout& layout, const Sizes& shape) {
  if (shape.Product() == 0) return DenseLayout(shape);
  // This holds even if only the run can show that the sizes divide each other.
  if (layout.strides == DenseLayout(layout.shape).strides)
    return StridedLayout{shape, DenseLayout(shape).strides, layout.offset};
  Runs runs;
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    runs.push_back({.extent = layout.shape[axis], .stride = layout.strides[axis]});
  }
  const std::optional<std::vector<Runs>> dealt = DealToAxes(runs, shape);
  if (!dealt) return std::nullopt;
  StridedLayout reshaped{.shape = shape, .offset = layout.offset};
  for (const Runs& of_axis : *dealt) {
    if (of_axis.size() > 1) return std::nullopt;
    reshaped.strides.push_back(of_axis.empty() ? 0 : of_axis.front().stride);
  }
  return reshaped;
}

bool OnlySplitsAxes(const Sizes& from, const Sizes& to) {
  // With equal strides, no two axes form one run.
  return Reshape({.shape = from, .strides = Sizes(from.size(), 1)}, to).has_value();
}

}  // namespace hone::passes
