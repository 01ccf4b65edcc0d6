// The step of a sum that schedule/rewrites/pairs.h writes, in a stage or in a loop nest.
#pragma once

#include "compiler/tensor/expr.h"

namespace hone {

inline constexpr int kPairedTurns = 2;

// Whether it is sum + select(turn == 0, (a0 + b1) * (a1 + b0), a2 * b2).
inline bool AddsPairedTerm(const Expr& step) {
  using enum ExprKind;
  if (!step.Is(kAdd) || !step[1].Is(kSelect)) return false;
  const Expr& term = step[1];
  const auto is_element = [](const Expr& e) { return e.Is(kRead) || e.Is(kLoad); };
  return term[0].Is(kEqual) && term[0][0].operands().empty() && term[1].Is(kMul) &&
         term[1][0].Is(kAdd) && term[1][1].Is(kAdd) && term[2].Is(kMul) && is_element(term[2][0]) &&
         is_element(term[2][1]);
}

}  // namespace hone
