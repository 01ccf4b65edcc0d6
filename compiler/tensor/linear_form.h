// Index expressions as sums of terms, the form in which they are compared and simplified.
#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "compiler/tensor/expr.h"

namespace hone {

// constant + the sum of coefficient * atom. An atom is whatever is not a sum or a multiple.
struct LinearForm {
  struct Term {
    Expr atom;
    int64_t coefficient;
  };

  // Larger constants are atoms, so that arithmetic on forms cannot overflow.
  static constexpr int64_t kLargest = int64_t{1} << 48;

  int64_t constant = 0;
  absl::InlinedVector<Term, 6> terms;  // Distinct atoms in a fixed order, with no zero coefficient.

  static LinearForm Of(const Expr& index);
  // Splits sums and multiples, and hands each remaining part to `of_atom`.
  static LinearForm Of(const Expr& index, absl::FunctionRef<LinearForm(const Expr&)> of_atom);
  static LinearForm OfAtom(const Expr& atom) { return {0, {{atom, 1}}}; }

  void Add(const Expr& atom, int64_t coefficient);
  void Add(const LinearForm& other, int64_t factor = 1);
  int64_t CoefficientOf(const Expr& atom) const;
  // The constant comes last, where code generators fold it into an address.
  Expr ToExpr() const;
};

// How far `index` moves when `leaf` grows by one, if that is constant.
std::optional<int64_t> StrideAlong(const Expr& index, const Expr& leaf);

// False where it cannot be shown.
bool IsMultipleOf(const Expr& index, int64_t factor);

}  // namespace hone
