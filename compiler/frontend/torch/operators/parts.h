// Steps that several families share.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/frontend/formulas/window.h"
#include "compiler/frontend/torch/call.h"

namespace hone::frontend::torch {

// The shape with one axis in place of those from `first` up to `end`, or with these in their place.
Sizes Merged(const Sizes& shape, int64_t first, int64_t end);
Sizes Replaced(Sizes shape, int64_t first, int64_t end, const Sizes& sizes);

Sizes BroadcastShape(const std::vector<Term>& tensors);

// A place that may count from the end.
inline Size FromStart(const Size& place, const Size& length) {
  return (-place).IfPositive(place + length, place);
}

// With two axes in each other's places. Below rank 2 it stays as it is.
Term Swapped(const Term& x, int64_t first = -2, int64_t second = -1);

// [..., length]: the elements whose place on `second` is `offset` more than on `first`.
Term DiagonalOf(const Term& x, int64_t offset, int64_t first, int64_t second);

// The arguments of `slice`, within the axis.
struct Stretch {
  int64_t axis;
  Size first;
  Size end;
  Size step;
};
Stretch ReadStretch(AtenCall& call);
Term ReplaceStretch(AtenCall& call, const Term& elements);
// The same for `select`.
Term ReplaceSelected(AtenCall& call, const Term& elements);
Term Strided(AtenCall& call, const Term& memory);

// (sum of |x| ^ order) ^ (1 / order), and its limits.
Term VectorNorm(const Term& x, double order, const Ints& axes, bool keeps_axes = false);

// Over the last axis. A bias may be None, and so may a norm's weight.
Term Linear(AtenCall& call, const Term& x, const Value& weight, const Value& bias);
Term LayerNormalized(AtenCall& call, const Term& x, const Value& weight, const Value& bias,
                     double epsilon);

// An image may lack its batch axis. These add one, and take it away again.
Term WithBatch(const Term& image, int64_t spatial_rank);
Term BatchAsIn(const Term& image, const Term& result);
// From the "2d" in the operator's name.
int64_t SpatialRank(const AtenCall& call);
// From the arguments stride, padding and dilation, over the last axes of `shape`.
SlidingWindow ReadWindow(const AtenCall& call, const Sizes& shape, const Ints& kernel,
                         const Ints& usual_strides);

}  // namespace hone::frontend::torch
