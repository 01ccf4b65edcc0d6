#include "compiler/ops/indexing.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/graph/type.h"
#include "support/status.h"

namespace hone {

std::string DescribeShape(std::span<const int64_t> shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "), ")");
}

absl::Status CheckShape(const Shape& shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    return InvalidError("the shape ", DescribeShape(shape), " has a negative size");
  }
  return Type::Tensor(DType::kFloat32, shape).Check();
}

Ints AllAxes(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

bool HasAxis(std::span<const int64_t> axes, int64_t axis) {
  return std::ranges::find(axes, axis) != axes.end();
}

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[result.size() - shorter.size() + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) {
      return InvalidError("the shapes ", DescribeShape(a), " and ", DescribeShape(b),
                          " do not broadcast");
    }
  }
  return result;
}

Indices BroadcastIndices(std::span<const Expr> from, std::span<const Expr> to,
                         std::span<const Expr> i) {
  const size_t skipped = to.size() - from.size();
  Indices indices;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    indices.push_back(from[axis] == to[skipped + axis] ? i[skipped + axis] : Expr(0));
  }
  return indices;
}

Expr Flatten(std::span<const Expr> indices, std::span<const int64_t> shape) {
  if (indices.empty()) return 0;
  Expr position = indices[0];
  for (size_t axis = 1; axis < indices.size(); ++axis) {
    position = position * shape[axis] + indices[axis];
  }
  return position;
}

Indices Unflatten(const Expr& position, std::span<const int64_t> shape) {
  Indices indices(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Expr above = stride == 1 ? position : FloorDiv(position, stride);
    indices[axis] = axis == 0 ? above : FloorMod(above, shape[axis]);
    stride *= shape[axis];
  }
  return indices;
}

Indices WithIndex(Indices indices, int axis, Expr index) {
  indices[axis] = std::move(index);
  return indices;
}

}  // namespace hone
