// Models compute shapes with operators on small tensors of integers. This follows them
// symbolically.
#pragma once

#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/size.h"

namespace hone::ops {

// Whether it is a small tensor of int32, int64 or booleans, in a fixed shape.
bool CanHoldSizes(const Type& type);

// Whether EvaluateSizes takes this call, of the function's.
bool IsSizeArithmetic(const Function& function, const Binding& binding);

// The elements of its result, given those of its operands, in row-major order. Nothing wraps.
// Each step passes through `shorten`, since a product of sums doubles with every factor.
using Shortener = absl::FunctionRef<std::optional<Size>(const Size&)>;
std::optional<Sizes> EvaluateSizes(const Function& function, const Binding& binding,
                                   std::span<const Sizes> operands, Shortener shorten);

}  // namespace hone::ops
