// Operators that read at indices given as data. No index, however wrong, reads out of bounds:
// these definitions clamp it, and checks.h says where it also fails the run.

#include <algorithm>

#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/quantization.h"
#include "support/status.h"

namespace hone::ops {
namespace {

Expr IndexInside(std::string_view mode, const Expr& given, const Size& size) {
  Expr index = Cast(kIndexType, given);
  if (mode == "wrap") return FloorMod(index, size);
  if (mode != "clip") index = Select(Less(index, 0), index + size, index);
  return Min(Max(index, 0), size - 1);
}

absl::Status ExpectSomethingToRead(const OpCall& call, const Size& size, const Sizes& result) {
  HONE_RETURN_IF_ERROR(CheckShape(result, call.checks()));
  if (size.IsAtLeast(1) || call.checks().AtMost(Min(result.Product(), 1), size))
    return absl::OkStatus();
  return InvalidError("it reads from an empty axis");
}

absl::Status DefineTake(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(1, Domain::kIntegers));
  HONE_ASSIGN_OR_RETURN(const std::string mode,
                        call.Choice("mode", {"clip", "wrap", "fast", "checked"}));
  const Sizes data = call.shape(0);
  const Sizes indices = call.shape(1);
  // Without an axis, it reads the flattened data.
  const bool flat = !call.Has("axis");
  const Sizes source = flat ? Sizes{data.Product()} : data;
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", static_cast<int>(source.size()), 0));
  if (flat) call.Record("axis", {});
  HONE_ASSIGN_OR_RETURN(int64_t batch, call.Int("batch_dims", 0));
  if (batch < 0) batch += call[1].rank();
  call.Record("batch_dims", batch);
  if (batch < 0 || batch > std::min(axis, call[1].rank()) ||
      !call.checks().Equal(Sizes(source.begin(), source.begin() + batch),
                           Sizes(indices.begin(), indices.begin() + batch))) {
    return InvalidError("batch_dims must count leading axes, before axis ", axis, ", that ",
                        DescribeShape(data), " and ", DescribeShape(indices), " share");
  }
  Sizes shape = source;
  shape.insert(shape.erase(shape.begin() + axis), indices.begin() + batch, indices.end());
  HONE_RETURN_IF_ERROR(ExpectSomethingToRead(call, source[axis], shape));
  return call.Return(call.builder().Compute(ToExtents(shape), [&](Indices i) {
    const auto begin = i.begin() + axis;
    const auto end = begin + (call[1].rank() - batch);
    Indices position(i.begin(), i.begin() + batch);
    position.insert(position.end(), begin, end);
    const Expr index = IndexInside(mode, call[1](position), source[axis]);
    i.insert(i.erase(begin, end), index);
    return call[0](flat ? Unflatten(index, data) : i);
  }));
}

absl::Status DefineGather(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(1, Domain::kIntegers));
  HONE_RETURN_IF_ERROR(call.ExpectRank(1, call[0].rank()));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank()));
  HONE_RETURN_IF_ERROR(call.Choice("mode", {"checked", "fast"}).status());
  const Sizes data = call.shape(0);
  const Sizes indices = call.shape(1);
  for (int other = 0; other < call[0].rank(); ++other) {
    if (other != axis && !call.checks().AtMost(indices[other], data[other])) {
      return InvalidError("the indices ", DescribeShape(indices), " are larger than the data ",
                          DescribeShape(data), " on axis ", other);
    }
  }
  HONE_RETURN_IF_ERROR(ExpectSomethingToRead(call, data[axis], indices));
  return call.Return(call.builder().Compute(call[1].shape, [&](const Indices& i) {
    return call[0](WithIndex(i, axis, IndexInside("fast", call[1](i), data[axis])));
  }));
}

}  // namespace

Definition FindGather(Op op) {
  switch (op) {
    case Op::kTake:
      return DefineTake;
    case Op::kGather:
      return DefineGather;
    case Op::kDequantizeBlocks:
      return DefineDequantizeBlocks;
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
