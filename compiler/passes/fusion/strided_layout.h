// Where a tensor's elements lie in memory, and how reshapes and index maps change that.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/graph/attributes.h"
#include "compiler/tensor/size.h"

namespace hone::passes {

// In elements. An axis of extent 1 has stride 0, as has one that is broadcast.
struct StridedLayout {
  Sizes shape;
  Sizes strides;
  Size offset = 0;

  friend bool operator==(const StridedLayout&, const StridedLayout&) = default;
};

// A number by which to order strides, even where the typical sizes are 1.
double Roughly(const Size& stride);

StridedLayout DenseLayout(const Sizes& shape);

// Equally spaced elements. A list of runs, outermost first, is a walk through memory.
struct Run {
  Size extent = 1;
  Size stride = 0;
};
using Runs = std::vector<Run>;

// The same walk in the fewest runs.
Runs Coalesce(const Runs& runs);

// Deals a walk of one or more steps out to the axes of `shape`, cutting runs as needed.
// Fails if the end of an axis is not sure to divide a run.
std::optional<std::vector<Runs>> DealToAxes(const Runs& runs, const Sizes& shape);

// The same elements in another shape, if strides can express that.
std::optional<StridedLayout> Reshape(const StridedLayout& layout, const Sizes& shape);

// Whether reshaping works for any strides: it only splits axes, and adds or drops unit axes.
bool OnlySplitsAxes(const Sizes& from, const Sizes& to);

}  // namespace hone::passes
