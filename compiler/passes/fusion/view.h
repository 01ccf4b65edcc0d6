// Calls that need no kernel, because other strides over the same memory give their result.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/passes/fusion/strided_layout.h"
#include "compiler/tensor/expr.h"

namespace hone::passes {

class ValueView {
 public:
  // Matches a reshape, or a call that is defined as one read at affine indices that never run
  // backwards: transposes, slices and broadcasts.
  static std::optional<ValueView> Match(const Function& function, const Binding& binding);

  bool IsReshape() const { return !reads_.has_value(); }
  // Whether the result holds each of the operand's elements.
  bool ReadsAll() const;
  // Whether it holds each just once and merges no axes, so that loops can pass through it.
  bool KeepsAxesApart() const;

  // The result's layout, given the operand's. Only a reshape can fail.
  std::optional<StridedLayout> Apply(const StridedLayout& operand) const;
  // The operand's layout that gives this one to the result.
  std::optional<StridedLayout> Invert(const StridedLayout& result) const;

 private:
  // One index into the operand: first + step * (the result's index on `axis`, if there is one).
  struct Index {
    Size first = 0;
    int64_t step = 0;
    int axis = -1;
  };

  static std::optional<Index> MatchIndex(const Expr& expr);
  bool IsInvertible() const;

  Sizes from_;
  Sizes to_;
  std::optional<std::vector<Index>> reads_;
};

}  // namespace hone::passes
