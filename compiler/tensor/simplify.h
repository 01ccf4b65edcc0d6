// Simplifies index arithmetic and the conditions on it, using what is known of each variable.
// Floating-point arithmetic is left as it is written.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/tensor/expr.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/workload.h"

namespace hone {

// The integers from `low` to `high`, both included. The extremes of int64 stand for no bound.
struct Bounds {
  static constexpr int64_t kNone = std::numeric_limits<int64_t>::max();
  int64_t low = -kNone;
  int64_t high = kNone;
};

// For one thread.
class Simplifier {
 public:
  Simplifier() = default;
  // Knows the extents of the stage's axes.
  explicit Simplifier(const Stage& stage);

  // From now on the axis or variable `leaf` lies in [0, extent).
  void Assume(const Expr& leaf, const Expr& extent);
  // From now on it has this value, which Simplify puts in its place.
  void Bind(const Expr& leaf, int64_t value);

  Expr Simplify(const Expr& expr) const;
  Bounds BoundsOf(const Expr& index) const;
  bool CanProve(const Expr& condition) const { return Simplify(condition).AsInt() == 1; }

 private:
  Bounds& SlotOf(const Expr& leaf);
  Bounds BoundsOf(const LinearForm& form) const;
  Bounds BoundsOfAtom(const Expr& atom) const;

  LinearForm Linearize(const Expr& index) const;
  LinearForm SimplifyAtom(const Expr& atom) const;
  LinearForm Divide(const LinearForm& dividend, int64_t divisor, ExprKind kind) const;
  LinearForm Choose(ExprKind kind, const LinearForm& a, const LinearForm& b) const;
  void JoinQuotientsAndRemainders(LinearForm& form) const;
  Expr SimplifyAnew(const Expr& expr) const;
  Expr Compare(const Expr& comparison) const;
  Expr SimplifySelect(const Expr& select) const;

  std::vector<Bounds> axes_;
  std::vector<Bounds> variables_;

  // The cases of a transform repeat the same long indices. A copy starts empty.
  struct Memo : absl::flat_hash_map<Expr, Expr> {
    Memo() = default;
    Memo(const Memo& /*other*/) {}  // NOLINT(bugprone-copy-constructor-init)
    Memo& operator=(const Memo&) = delete;
  };
  mutable Memo memo_;
};

// The operands of nested logical ands.
std::vector<Expr> Conjuncts(const Expr& condition);

}  // namespace hone
