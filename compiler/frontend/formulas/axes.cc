#include "compiler/frontend/formulas/axes.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "support/status.h"

namespace hone::frontend {

absl::StatusOr<int64_t> ResolveAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidError("a tensor of rank ", rank, " has no axis ", axis);
  }
  return axis < 0 ? axis + rank : axis;
}

absl::StatusOr<Ints> ResolveAxes(Ints axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    HONE_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, rank));
    if (seen[axis]) return InvalidError("it names axis ", axis, " twice");
    seen[axis] = true;
  }
  return axes;
}

Ints AxesFrom(int64_t first, int64_t end) {
  Ints axes;
  while (first < end) axes.push_back(first++);
  return axes;
}

absl::StatusOr<int64_t> FixedSize(const Size& size, std::string_view what) {
  if (size.IsFixed()) return size.value();
  return UnsupportedError(what, " whose size varies; --input-shapes may fix it");
}

std::string ListText(const Sizes& values) {
  return absl::StrCat("[", absl::StrJoin(values, ","), "]");
}

Sizes CompletedShape(Sizes shape, const Size& count) {
  const auto unknown = std::ranges::find(shape, Size(-1));
  if (unknown == shape.end()) return shape;
  *unknown = 1;
  const Size others = shape.Product();
  *unknown = count.DividedExactly(others).value_or(FloorDiv(count, others));
  return shape;
}

}  // namespace hone::frontend
