#include "compiler/passes/strided_layout.h"

#include <algorithm>
#include <cstddef>

namespace hone {

StridedLayout DenseLayout(const Shape& shape) {
  StridedLayout layout{.shape = shape, .strides = Ints(shape.size(), 0)};
  if (ElementCount(shape) == 0) return layout;
  int64_t stride = 1;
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

std::optional<std::vector<Runs>> DealToAxes(const Runs& runs, const Shape& shape) {
  Runs left = Coalesce(runs);
  std::ranges::reverse(left);
  std::vector<Runs> dealt(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t wanted = shape[axis]; wanted > 1;) {
      Run& run = left.back();
      const int64_t taken = std::min(wanted, run.extent);
      if (std::max(wanted, run.extent) % taken != 0) return std::nullopt;
      wanted /= taken;
      run.extent /= taken;
      dealt[axis].push_back({.extent = taken, .stride = run.stride * run.extent});
      if (run.extent == 1) left.pop_back();
    }
  }
  return dealt;
}

std::optional<StridedLayout> Reshape(const StridedLayout& layout, const Shape& shape) {
  if (ElementCount(shape) == 0) return DenseLayout(shape);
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

bool OnlySplitsAxes(const Shape& from, const Shape& to) {
  // With equal strides, no two axes form one run.
  return Reshape({.shape = from, .strides = Ints(from.size(), 1)}, to).has_value();
}

}  // namespace hone
