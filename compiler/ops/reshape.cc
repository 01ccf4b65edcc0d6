// Operators that change the shape and keep the elements in order.

#include <algorithm>
#include <optional>

#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone {
namespace {

// The indices into `from` of element `i` of the shape `to`. Only the axes that are really split or
// merged meet in a position, so the others keep plain indices.
Indices ReshapeIndices(const Shape& from, const Shape& to, const Indices& i) {
  Indices indices(from.size(), 0);
  if (ElementCount(from) == 0) return indices;
  size_t from_axis = 0;
  size_t to_axis = 0;
  while (from_axis < from.size()) {
    Ints group;
    Shape from_sizes;
    Indices to_indices;
    Shape to_sizes;
    do {
      if (ElementCount(from_sizes) <= ElementCount(to_sizes)) {
        if (from[from_axis] != 1) {
          group.push_back(static_cast<int64_t>(from_axis));
          from_sizes.push_back(from[from_axis]);
        }
        ++from_axis;
      } else {
        if (to[to_axis] != 1) {
          to_indices.push_back(i[to_axis]);
          to_sizes.push_back(to[to_axis]);
        }
        ++to_axis;
      }
    } while (ElementCount(from_sizes) != ElementCount(to_sizes));
    const Indices parts = Unflatten(Flatten(to_indices, to_sizes), from_sizes);
    for (size_t k = 0; k < group.size(); ++k) indices[group[k]] = parts[k];
  }
  return indices;
}

absl::Status ReturnReshaped(OpCall& call, const Shape& shape) {
  const Shape from = call.shape(0);
  HONE_RETURN_IF_ERROR(CheckShape(shape));
  if (ElementCount(shape) != ElementCount(from)) {
    return InvalidError("cannot reshape ", DescribeShape(from), " to ", DescribeShape(shape));
  }
  return call.Return(call.builder().Compute(
      ToExtents(shape), [&](const Indices& i) { return call[0](ReshapeIndices(from, shape, i)); }));
}

// The codes in newshape that are not sizes.
enum Code : int8_t {
  kCopyOne = 0,
  kInfer = -1,
  kCopyRest = -2,
  kMergeTwo = -3,
  kSplitInTwo = -4,  // The next two codes are the sizes, and one may be kInfer.
};

std::optional<Shape> SplitInTwo(int64_t size, int64_t first, int64_t second) {
  if (first == kInfer && second > 0) first = size / second;
  if (second == kInfer && first > 0) second = size / first;
  if (first <= 0 || size % first != 0 || size / first != second) return std::nullopt;
  return Shape{first, second};
}

// Replaces every code but kInfer by sizes.
std::optional<Shape> ExpandCodes(const Shape& from, const Ints& codes, bool allow_zero) {
  Shape shape;
  size_t next = 0;  // The first axis of `from` that no code has passed.
  for (size_t k = 0; k < codes.size(); ++k) {
    const int64_t code = codes[k];
    if (code > 0 || code == kInfer || (code == 0 && allow_zero)) {
      shape.push_back(code);
      ++next;
    } else if (code == kCopyOne && next < from.size()) {
      shape.push_back(from[next++]);
    } else if (code == kCopyRest) {
      while (next < from.size()) shape.push_back(from[next++]);
    } else if (code == kMergeTwo && next + 1 < from.size()) {
      shape.push_back(from[next] * from[next + 1]);
      next += 2;
    } else if (code == kSplitInTwo && next < from.size() && k + 2 < codes.size()) {
      const std::optional<Shape> parts = SplitInTwo(from[next++], codes[k + 1], codes[k + 2]);
      if (!parts) return std::nullopt;
      shape.insert(shape.end(), parts->begin(), parts->end());
      k += 2;
    } else {
      return std::nullopt;
    }
  }
  return shape;
}

absl::Status DefineReshape(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const Ints codes, call.IntList("newshape"));
  HONE_ASSIGN_OR_RETURN(const bool allow_zero, call.Bool("allowzero", false));
  const Shape from = call.shape(0);
  const auto mismatch = [&] {
    return InvalidError("cannot reshape ", DescribeShape(from), " to ", DescribeShape(codes));
  };
  std::optional<Shape> shape = ExpandCodes(from, codes, allow_zero);
  if (!shape || std::ranges::count(*shape, kInfer) > 1) return mismatch();
  if (const auto inferred = std::ranges::find(*shape, kInfer); inferred != shape->end()) {
    *inferred = 1;
    HONE_RETURN_IF_ERROR(CheckShape(*shape));
    const int64_t known = ElementCount(*shape);
    if (known == 0 || ElementCount(from) % known != 0) return mismatch();
    *inferred = ElementCount(from) / known;
  }
  call.Record("newshape", *shape);
  call.Record("allowzero", std::ranges::count(*shape, 0) > 0 ? Attribute(true) : Attribute());
  return ReturnReshaped(call, *shape);
}

absl::Status DefineSqueeze(OpCall& call) {
  const Shape from = call.shape(0);
  Ints ones = AllAxes(call[0].rank());
  std::erase_if(ones, [&](int64_t axis) { return from[axis] != 1; });
  HONE_ASSIGN_OR_RETURN(const Ints axes, call.DistinctAxes("axis", call[0].rank(), ones));
  Shape shape;
  for (int axis = 0; axis < call[0].rank(); ++axis) {
    if (!HasAxis(axes, axis)) {
      shape.push_back(from[axis]);
    } else if (from[axis] != 1) {
      return InvalidError("axis ", axis, " of ", DescribeShape(from), " does not have size 1");
    }
  }
  return ReturnReshaped(call, shape);
}

absl::Status DefineExpandDims(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank() + 1));
  HONE_ASSIGN_OR_RETURN(const int64_t count, call.Int("num_newaxis", 1));
  if (count < 0 || count > kMaxRank) return InvalidError("num_newaxis must be 0 to ", kMaxRank);
  Shape shape = call.shape(0);
  shape.insert(shape.begin() + axis, count, 1);
  return ReturnReshaped(call, shape);
}

absl::Status DefineBatchFlatten(OpCall& call) {
  const Shape from = call.shape(0);
  if (from.empty()) return InvalidError("a scalar has no batch axis");
  return ReturnReshaped(call, {from[0], ElementCount(std::span(from).subspan(1))});
}

}  // namespace

Definition FindReshape(Op op) {
  switch (op) {
    case Op::kReshape:
      return DefineReshape;
    case Op::kSqueeze:
      return DefineSqueeze;
    case Op::kExpandDims:
      return DefineExpandDims;
    case Op::kBatchFlatten:
      return DefineBatchFlatten;
    default:
      return nullptr;
  }
}

}  // namespace hone
