// Pieces of layers that the importers and the gradients share.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/formulas/transposed_convolution.h"

namespace hone::frontend {

ValueOr Filled(NetworkWriter& writer, const Type& type, double value);

// Sums over the axes along which `shape` would be broadcast to that of `x`.
ValueOr SumTo(NetworkWriter& writer, const ValueOr& x, const Sizes& shape);

// NumPy's arange, of scalars that are known only when it runs.
ValueOr Arange(NetworkWriter& writer, const TypedValue& start, const TypedValue& stop,
               const TypedValue& step, DType type);

// Puts element i along `axis` at first + i * step, among `size` zeros.
ValueOr Unslice(NetworkWriter& writer, const TypedValue& x, int64_t axis, int64_t first,
                int64_t step, int64_t size);

// These take NCHW. A block's offset is the outer part of the depth if `is_dcr`, and else the inner.
ValueOr DepthToBlocks(NetworkWriter& writer, const TypedValue& x, int64_t block, bool is_dcr);
ValueOr BlocksToDepth(NetworkWriter& writer, const TypedValue& x, int64_t block);

Ints InversePermutation(const Ints& axes);

// The transposition from a layout such as "NHWC" to the standard one, which starts with `leading`
// and goes on with the spatial axes. None, or "", is the standard one.
absl::StatusOr<Ints> StandardOrder(const Attribute& layout, std::string_view leading, int64_t rank);

// How a checked convolution or pool spreads its result back over its input, of this standard shape.
std::vector<TransposedAxis> AxesBackTo(const Shape& input, const Attributes& attributes);

// The gradient of a checked pool's input `x`, given that of its result.
ValueOr PoolGradient(NetworkWriter& writer, const CallNode& pool, const TypedValue& x,
                     const TypedValue& gradient);

}  // namespace hone::frontend
