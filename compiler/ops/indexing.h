// Sizes and index arithmetic that several families of operators share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/attributes.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/size_checks.h"

namespace hone::ops {

// "(2, 3)".
std::string DescribeShape(const Sizes& shape);
// Fails unless a tensor may have this shape.
absl::Status CheckShape(const Sizes& shape, SizeChecks& checks);

// 0 to rank - 1.
Ints AllAxes(int rank);
bool HasAxis(std::span<const int64_t> axes, int64_t axis);

// NumPy's rule.
absl::StatusOr<Sizes> BroadcastShapes(const Sizes& a, const Sizes& b, SizeChecks& checks);
// The indices into `from` of element `i` of its broadcast to `to`.
Indices BroadcastIndices(std::span<const Expr> from, std::span<const Expr> to,
                         std::span<const Expr> i);

// Between indices and row-major positions.
Expr Flatten(std::span<const Expr> indices, const Sizes& shape);
Indices Unflatten(const Expr& position, const Sizes& shape);

// A size as a number of this type.
Expr SizeAs(DType type, const Size& size);

Indices WithIndex(Indices indices, int axis, Expr index);

}  // namespace hone::ops
