// The rounded high half of a product, by which integers are rescaled. Processors have short ways to
// it.
#pragma once

#include <optional>
#include <utility>

#include "compiler/tensor/expr.h"

namespace hone::codegen {

// The int32 factors of int32((a * b + 2^31) >> 32), as scalars or vectors.
std::optional<std::pair<Expr, Expr>> MatchHighProduct(const Expr& value);

}  // namespace hone::codegen
