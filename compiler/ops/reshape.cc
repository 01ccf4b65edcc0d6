// Operators that change the shape and keep the elements in order.

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

// The ends of the fewest axes, from these on, that are sure to hold the same elements in both
// shapes.
std::pair<int64_t, int64_t> EndOfGroup(const Sizes& from, int64_t from_axis, const Sizes& to,
                                       int64_t to_axis) {
  for (int64_t from_end = from_axis + 1; from_end < std::ssize(from); ++from_end) {
    const Size wanted = from.Product(from_axis, from_end);
    Size count = 1;
    for (int64_t to_end = to_axis; to_end <= std::ssize(to); ++to_end) {
      if (count == wanted) return {from_end, to_end};
      if (to_end < std::ssize(to)) count *= to[to_end];
    }
  }
  return {std::ssize(from), std::ssize(to)};
}

// The indices into `from` of element `i` of the shape `to`. Only the axes that are really split or
// merged meet in a position, so the others keep plain indices.
Indices ReshapeIndices(const Sizes& from, const Sizes& to, const Indices& i) {
  Indices indices(from.size(), 0);
  if (from.Product() == 0 || to.Product() == 0) return indices;
  int64_t from_axis = 0;
  int64_t to_axis = 0;
  while (from_axis < std::ssize(from)) {
    const auto [from_end, to_end] = EndOfGroup(from, from_axis, to, to_axis);
    Ints group;
    Sizes from_sizes;
    for (; from_axis < from_end; ++from_axis) {
      if (from[from_axis] == 1) continue;
      group.push_back(from_axis);
      from_sizes.push_back(from[from_axis]);
    }
    Indices to_indices;
    Sizes to_sizes;
    for (; to_axis < to_end; ++to_axis) {
      if (to[to_axis] == 1) continue;
      to_indices.push_back(i[to_axis]);
      to_sizes.push_back(to[to_axis]);
    }
    const Indices parts = Unflatten(Flatten(to_indices, to_sizes), from_sizes);
    for (size_t k = 0; k < group.size(); ++k) indices[group[k]] = parts[k];
  }
  return indices;
}

absl::Status ReturnReshaped(OpCall& call, const Sizes& shape) {
  const Sizes from = call.shape(0);
  HONE_RETURN_IF_ERROR(CheckShape(shape, call.checks()));
  if (!call.checks().Equal(shape.Product(), from.Product())) {
    return InvalidError("cannot reshape ", DescribeShape(from), " to ", DescribeShape(shape));
  }
  return call.Return(call.builder().Compute(
      ToExtents(shape), [&](const Indices& i) { return call[0](ReshapeIndices(from, shape, i)); }));
}

// The codes in newshape that are not sizes.
constexpr int kCopyOne = 0;
constexpr int kInfer = -1;
constexpr int kCopyRest = -2;
constexpr int kMergeTwo = -3;
constexpr int kSplitInTwo = -4;  // The next two codes are the sizes, and one may be kInfer.

// What is read from a tensor may be kCopyOne or kInfer. What follows from shapes is a size.
bool IsData(const Size& code) {
  return Contains(code, [](const Expr& e) { return e.Is(ExprKind::kSymbol) && IsSignedSymbol(e); });
}

Size Quotient(const Size& a, const Size& b) { return a.DividedExactly(b).value_or(FloorDiv(a, b)); }

std::optional<Sizes> SplitInTwo(const Size& size, Size first, Size second, SizeChecks& checks) {
  if (first == kInfer && second.IsAtLeast(1)) first = Quotient(size, second);
  if (second == kInfer && first.IsAtLeast(1)) second = Quotient(size, first);
  if (first.IsAtMost(0) || !checks.Equal(first * second, size)) return std::nullopt;
  return Sizes{first, second};
}

// Replaces every code but kInfer by sizes.
std::optional<Sizes> ExpandCodes(const Sizes& from, const Sizes& codes, bool allow_zero,
                                 SizeChecks& checks) {
  Sizes shape;
  size_t next = 0;  // The first axis of `from` that no code has passed.
  for (size_t k = 0; k < codes.size(); ++k) {
    const Size& code = codes[k];
    if (!code.IsFixed()) {
      const bool may_copy = IsData(code) && !allow_zero && next < from.size();
      shape.push_back(may_copy ? code.IfZero(from[next], code) : code);
      ++next;
    } else if (code.value() > 0 || code == kInfer || (code == 0 && allow_zero)) {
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
      const std::optional<Sizes> parts =
          SplitInTwo(from[next++], codes[k + 1], codes[k + 2], checks);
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
  HONE_ASSIGN_OR_RETURN(const Sizes codes, call.SizeList("newshape"));
  HONE_ASSIGN_OR_RETURN(const bool allow_zero, call.Bool("allowzero", false));
  const Sizes from = call.shape(0);
  const auto mismatch = [&] {
    return InvalidError("cannot reshape ", DescribeShape(from), " to ", DescribeShape(codes));
  };
  std::optional<Sizes> shape = ExpandCodes(from, codes, allow_zero, call.checks());
  if (!shape || std::ranges::count(*shape, Size(kInfer)) > 1) return mismatch();
  const auto if_inferred = [](const Size& size, const Size& then) {
    return size.IsFixed() || IsData(size) ? (size - kInfer).IfZero(then, size) : size;
  };
  Sizes others;
  for (const Size& size : *shape) others.push_back(if_inferred(size, 1));
  if (others != *shape) {
    if (others.IsFixed()) HONE_RETURN_IF_ERROR(CheckShape(others, call.checks()));
    const Size known = others.Product();
    const Size inferred = Quotient(from.Product(), known);
    if (std::ranges::count(*shape, Size(kInfer)) == 1 && known == 0) return mismatch();
    if (known.IsFixed() && from.IsFixed() && inferred * known != from.Product()) return mismatch();
    for (Size& size : *shape) size = if_inferred(size, inferred);
  }
  call.Record("newshape", *shape);
  call.Record("allowzero", std::ranges::count(*shape, Size(0)) > 0 ? Attribute(true) : Attribute());
  return ReturnReshaped(call, *shape);
}

absl::Status DefineSqueeze(OpCall& call) {
  const Sizes from = call.shape(0);
  if (!call.Has("axis") && !from.IsFixed())
    return InvalidError("it needs an axis, since a size that is not fixed may be 1");
  Ints ones = AllAxes(call[0].rank());
  std::erase_if(ones, [&](int64_t axis) { return from[axis] != 1; });
  HONE_ASSIGN_OR_RETURN(const Ints axes, call.DistinctAxes("axis", call[0].rank(), ones));
  Sizes shape;
  for (int axis = 0; axis < call[0].rank(); ++axis) {
    if (!HasAxis(axes, axis)) {
      shape.push_back(from[axis]);
    } else if (!call.checks().Equal(from[axis], 1)) {
      return InvalidError("axis ", axis, " of ", DescribeShape(from), " does not have size 1");
    }
  }
  return ReturnReshaped(call, shape);
}

absl::Status DefineExpandDims(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank() + 1));
  HONE_ASSIGN_OR_RETURN(const int64_t count, call.Int("num_newaxis", 1));
  if (count < 0 || count > kMaxRank) return InvalidError("num_newaxis must be 0 to ", kMaxRank);
  Sizes shape = call.shape(0);
  shape.insert(shape.begin() + axis, count, 1);
  return ReturnReshaped(call, shape);
}

absl::Status DefineBatchFlatten(OpCall& call) {
  const Sizes from = call.shape(0);
  if (from.empty()) return InvalidError("a scalar has no batch axis");
  return ReturnReshaped(call, {from[0], from.Product(1, std::ssize(from))});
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

}  // namespace hone::ops
