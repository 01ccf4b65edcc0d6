// The one layout of a matrix of weights that several kernels share: [rows / 32, columns, 32].
#pragma once

#include <cstdint>

#include "compiler/tensor/expr.h"

namespace hone {

// Whole vectors on any CPU, and a whole cache line of 16-bit floats.
inline constexpr int64_t kPanelWidth = 32;

inline bool IsInPanels(const Expr& read) {
  return !read.operands().empty() && read.operands().back().Is(ExprKind::kFloorMod) &&
         read.operands().back()[1].AsInt() == kPanelWidth;
}

}  // namespace hone
