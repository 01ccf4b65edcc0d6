// Where a tensor's elements lie in memory, and how reshapes and index maps change that.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/graph/attributes.h"
#include "compiler/tensor/array.h"

namespace hone {

// In elements. An axis of extent 1 has stride 0, as has one that is broadcast.
struct StridedLayout {
  Shape shape;
  Ints strides;
  int64_t offset = 0;

  friend bool operator==(const StridedLayout&, const StridedLayout&) = default;
};

StridedLayout DenseLayout(const Shape& shape);

// Equally spaced elements. A list of runs, outermost first, is a walk through memory.
struct Run {
  int64_t extent = 1;
  int64_t stride = 0;
};
using Runs = std::vector<Run>;

// The same walk in the fewest runs.
Runs Coalesce(const Runs& runs);

// Deals a walk of ElementCount(shape) > 0 steps out to the axes of `shape`, cutting runs as needed.
// Fails if the end of an axis does not divide a run.
std::optional<std::vector<Runs>> DealToAxes(const Runs& runs, const Shape& shape);

// The same elements in another shape, if strides can express that.
std::optional<StridedLayout> Reshape(const StridedLayout& layout, const Shape& shape);

// Whether reshaping works for any strides: it only splits axes, and adds or drops unit axes.
bool OnlySplitsAxes(const Shape& from, const Shape& to);

}  // namespace hone
