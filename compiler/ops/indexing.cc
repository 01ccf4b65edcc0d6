#include "compiler/ops/indexing.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/graph/type.h"
#include "support/status.h"

namespace hone::ops {

std::string DescribeShape(const Sizes& shape) {
  return absl::StrCat(
      "(",
      absl::StrJoin(shape, ", ",
                    [](std::string* out, const Size& size) { absl::StrAppend(out, size); }),
      ")");
}

absl::Status CheckShape(const Sizes& shape, SizeChecks& checks) {
  if (!std::ranges::all_of(shape, [&](const Size& size) { return checks.AtMost(0, size); })) {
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

absl::StatusOr<Sizes> BroadcastShapes(const Sizes& a, const Sizes& b, SizeChecks& checks) {
  Sizes result = a.size() >= b.size() ? a : b;
  const Sizes& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Size& size = result[result.size() - shorter.size() + axis];
    const Size own = std::exchange(size, Size::Broadcast(size, shorter[axis]));
    if (!checks.Broadcasts(own, size) || !checks.Broadcasts(shorter[axis], size)) {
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
    const Expr& index = i[skipped + axis];
    // An extent that is not fixed may turn out to be 1.
    const Expr other =
        from[axis].AsInt() == 1 ? 0 : (from[axis].AsInt() ? index : Min(index, from[axis] - 1));
    indices.push_back(from[axis] == to[skipped + axis] ? index : other);
  }
  return indices;
}

Expr Flatten(std::span<const Expr> indices, const Sizes& shape) {
  if (indices.empty()) return 0;
  Expr position = indices[0];
  for (size_t axis = 1; axis < indices.size(); ++axis) {
    position = position * shape[axis] + indices[axis];
  }
  return position;
}

Indices Unflatten(const Expr& position, const Sizes& shape) {
  Indices indices(shape.size());
  Size stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Expr above = stride == 1 ? position : FloorDiv(position, stride);
    indices[axis] = axis == 0 ? above : FloorMod(above, shape[axis]);
    stride *= shape[axis];
  }
  return indices;
}

Expr SizeAs(DType type, const Size& size) {
  return size.IsFixed() ? Constant(type, static_cast<double>(size.value())) : Cast(type, size);
}

Indices WithIndex(Indices indices, int axis, Expr index) {
  indices[axis] = std::move(index);
  return indices;
}

}  // namespace hone::ops
