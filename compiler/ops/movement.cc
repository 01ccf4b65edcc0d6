// Operators that copy elements to other places, or fill a tensor with one value.

#include <algorithm>

#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/slicing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

absl::Status DefineTranspose(OpCall& call) {
  const int rank = call[0].rank();
  HONE_ASSIGN_OR_RETURN(Ints axes, call.DistinctAxes("axes", rank, {}));
  if (axes.empty()) {
    axes = AllAxes(rank);
    std::ranges::reverse(axes);
    call.Record("axes", axes);
  }
  if (std::ssize(axes) != rank) return InvalidError("attribute axes must list all ", rank, " axes");
  std::vector<Expr> shape;
  for (const int64_t axis : axes) shape.push_back(call[0].shape[axis]);
  return call.Return(call.builder().Compute(shape, [&](const Indices& i) {
    Indices indices(rank);
    for (int axis = 0; axis < rank; ++axis) indices[axes[axis]] = i[axis];
    return call[0](indices);
  }));
}

struct Part {
  TensorRef tensor;
  Size start;
};

// Bisects, so that many parts make no deep expression.
Expr ReadParts(std::span<const Part> parts, int axis, const Indices& i) {
  if (parts.size() == 1) return parts[0].tensor(WithIndex(i, axis, i[axis] - parts[0].start));
  const size_t middle = parts.size() / 2;
  return Select(Less(i[axis], parts[middle].start), ReadParts(parts.first(middle), axis, i),
                ReadParts(parts.subspan(middle), axis, i));
}

absl::Status ReturnConcatenation(OpCall& call, int axis) {
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  Sizes shape = call.shape(0);
  shape[axis] = 0;
  std::vector<Part> parts;
  for (size_t k = 0; k < call.operands().size(); ++k) {
    HONE_RETURN_IF_ERROR(call.ExpectRank(k, call[0].rank()));
    Sizes expected = shape;
    expected[axis] = call.shape(k)[axis];
    HONE_RETURN_IF_ERROR(call.ExpectShape(k, expected));
    if (expected[axis] != 0) parts.push_back({call[k], shape[axis]});
    shape[axis] += expected[axis];
    HONE_RETURN_IF_ERROR(CheckShape(shape, call.checks()));
  }
  if (parts.empty()) return call.Return(call[0]);
  return call.Return(call.builder().Compute(
      ToExtents(shape), [&](const Indices& i) { return ReadParts(parts, axis, i); }));
}

absl::Status DefineConcatenate(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank(), 0));
  return ReturnConcatenation(call, axis);
}

absl::Status DefineAppend(OpCall& call) {
  if (call[0].rank() == 0) return InvalidError("a scalar has no rows");
  HONE_RETURN_IF_ERROR(ReturnConcatenation(call, 0));
  if (!call.Has("length")) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(const Size length, call.OneSize("length"));
  const Size rows = Size::Of(call.results()[0].shape[0]);
  if (call.checks().Equal(length, rows)) return absl::OkStatus();
  return InvalidError("it gives ", rows, " rows, not ", length);
}

absl::Status DefineFromPanels(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, 3));
  HONE_ASSIGN_OR_RETURN(const int64_t rows, call.Int("rows"));
  HONE_ASSIGN_OR_RETURN(const bool is_transposed, call.Bool("transposed", false));
  HONE_ASSIGN_OR_RETURN(const DType type, call.ElementType("dtype", call[0].type));
  const Sizes panels = call.shape(0);
  if (!panels.IsFixed() || rows < 0 || !(panels[0] * panels[2]).IsAtLeast(rows))
    return InvalidError("its panels must be fixed, and hold ", rows, " rows");
  const Sizes shape = is_transposed ? Sizes{panels[1], rows} : Sizes{rows, panels[1]};
  return call.Return(call.builder().Compute(ToExtents(shape), [&](const Indices& i) {
    const Expr& row = i[is_transposed ? 1 : 0];
    const Expr width = panels[2];
    return Cast(type,
                call[0]({FloorDiv(row, width), i[is_transposed ? 0 : 1], FloorMod(row, width)}));
  }));
}

absl::Status DefineBroadcastTo(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const Sizes target, call.SizeList("shape"));
  HONE_RETURN_IF_ERROR(CheckShape(target, call.checks()));
  // Relay prints this attribute, and ignores it.
  HONE_RETURN_IF_ERROR(call.ElementType("dtype", call[0].type).status());
  call.Record("dtype", {});
  const Sizes from = call.shape(0);
  const auto broadcasts = [&](const Size& a, const Size& b) {
    return call.checks().Broadcasts(a, b);
  };
  if (from.size() > target.size() ||
      !std::equal(from.rbegin(), from.rend(), target.rbegin(), broadcasts)) {
    return InvalidError("cannot broadcast ", DescribeShape(call.shape(0)), " to ",
                        DescribeShape(target));
  }
  const std::vector<Expr> shape = ToExtents(target);
  return call.Return(call.builder().Compute(
      shape, [&](const Indices& i) { return call[0](BroadcastIndices(call[0].shape, shape, i)); }));
}

absl::Status DefineTile(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(Sizes repeats, call.SizeList("reps"));
  HONE_RETURN_IF_ERROR(CheckShape(repeats, call.checks()));
  Sizes sizes = call.shape(0);
  const size_t rank = std::max(sizes.size(), repeats.size());
  const size_t added = rank - sizes.size();
  sizes.insert(sizes.begin(), added, 1);
  repeats.insert(repeats.begin(), rank - repeats.size(), 1);
  call.Record("reps", repeats);
  Sizes shape;
  for (size_t axis = 0; axis < rank; ++axis) {
    HONE_RETURN_IF_ERROR(CheckShape({sizes[axis], repeats[axis]}, call.checks()));
    shape.push_back(sizes[axis] * repeats[axis]);
  }
  return call.Return(call.builder().Compute(ToExtents(shape), [&](const Indices& i) {
    Indices indices;
    for (size_t axis = added; axis < rank; ++axis) {
      indices.push_back(shape[axis] == sizes[axis] ? i[axis] : FloorMod(i[axis], sizes[axis]));
    }
    return call[0](indices);
  }));
}

absl::Status ReturnFilled(OpCall& call, const Expr& value) {
  HONE_ASSIGN_OR_RETURN(const Sizes shape, call.SizeList("shape"));
  HONE_RETURN_IF_ERROR(CheckShape(shape, call.checks()));
  return call.Return(
      call.builder().Compute(ToExtents(shape), [&](const Indices& /*i*/) { return value; }));
}

absl::Status DefineFull(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, 0));
  HONE_ASSIGN_OR_RETURN(const DType type, call.ElementType("dtype", call[0].type));
  return ReturnFilled(call, Cast(type, call[0]({})));
}

absl::Status DefineZerosOrOnes(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const DType type, call.ElementType("dtype"));
  return ReturnFilled(call, Constant(type, call.op() == Op::kOnes ? 1 : 0));
}

absl::Status DefineIota(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const Size length, call.OneSize("length"));
  return call.Return(call.builder().Compute({length}, [](const Indices& i) { return i[0]; }));
}

absl::Status ReturnSizes(OpCall& call, const Sizes& sizes) {
  if (std::ssize(sizes) > kMaxRank)
    return UnsupportedError("it takes at most ", kMaxRank, " values");
  return call.Return(call.builder().Compute({std::ssize(sizes)}, [&](const Indices& i) {
    Expr value = sizes.empty() ? Size() : sizes.back();
    for (int64_t k = std::ssize(sizes) - 2; k >= 0; --k)
      value = Select(Equal(i[0], k), sizes[k], value);
    return value;
  }));
}

absl::Status DefineSizes(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const Sizes values, call.SizeList("values"));
  return ReturnSizes(call, values);
}

}  // namespace

Definition FindMovement(Op op) {
  switch (op) {
    case Op::kTranspose:
      return DefineTranspose;
    case Op::kStridedSlice:
      return DefineStridedSlice;
    case Op::kSplit:
      return DefineSplit;
    case Op::kPad:
      return DefinePad;
    case Op::kConcatenate:
      return DefineConcatenate;
    case Op::kAppend:
      return DefineAppend;
    case Op::kUpdateCache:
      return DefineUpdateCache;
    case Op::kFromPanels:
      return DefineFromPanels;
    case Op::kBroadcastTo:
      return DefineBroadcastTo;
    case Op::kTile:
      return DefineTile;
    case Op::kFull:
      return DefineFull;
    case Op::kZeros:
    case Op::kOnes:
      return DefineZerosOrOnes;
    case Op::kIota:
      return DefineIota;
    case Op::kSizes:
      return DefineSizes;
    case Op::kSizesOf:
      return [](OpCall& call) { return ReturnSizes(call, call.shape(0)); };
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
