// Models compute shapes with operators on small tensors of integers. This follows them
// symbolically.
#pragma once

#include <optional>
#include <span>

#include "compiler/graph/graph.h"
#include "compiler/tensor/size.h"

namespace hone::ops {

// Whether it is a small tensor of int32, int64 or booleans, in a fixed shape.
bool CanHoldSizes(const Type& type);

// Whether EvaluateSizes takes this call, of the function's.
bool IsSizeArithmetic(const Function& function, const Binding& binding);

// The elements of its result, given those of its operands, in row-major order. Nothing wraps.
std::optional<Sizes> EvaluateSizes(const Function& function, const Binding& binding,
                                   std::span<const Sizes> operands);

}  // namespace hone::ops
