// Convolutions in one to three dimensions.

#include "compiler/ops/accumulation.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/window.h"
#include "support/status.h"

namespace hone::ops {
namespace {

absl::StatusOr<int64_t> ReadGroups(OpCall& call, const Size& channels, const Sizes& kernel) {
  HONE_ASSIGN_OR_RETURN(const int64_t groups, call.Int("groups", 1));
  if (groups > 1 && !kernel.IsFixed())
    return UnsupportedError("with groups, the sizes of its weights must be fixed");
  if (groups < 1 || channels.AsInt().value_or(0) % groups != 0 ||
      kernel[0].AsInt().value_or(0) % groups != 0) {
    return InvalidError("groups=", groups, " must divide the ", channels, " input and ", kernel[0],
                        " output channels");
  }
  if (!call.checks().Equal(channels, kernel[1] * groups)) {
    return InvalidError("the data has ", FloorDiv(channels, groups),
                        " channels in a group, but the weight takes ", kernel[1]);
  }
  return groups;
}

absl::Status DefineConvolution(OpCall& call, int rank) {
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, rank + 2));
  HONE_RETURN_IF_ERROR(call.ExpectRank(1, rank + 2));
  HONE_ASSIGN_OR_RETURN(const DType type, ReadProductType(call));
  HONE_ASSIGN_OR_RETURN(const AxisOrder data_order,
                        AxisOrder::Read(call, "data_layout", AxisOrder::kData, rank));
  HONE_ASSIGN_OR_RETURN(const AxisOrder kernel_order,
                        AxisOrder::Read(call, "kernel_layout", AxisOrder::kKernel, rank));
  HONE_ASSIGN_OR_RETURN(
      const AxisOrder out_order,
      AxisOrder::Read(call, "out_layout", AxisOrder::kData, rank, data_order.name()));
  if (out_order.name() == data_order.name()) call.Record("out_layout", {});

  const Sizes data = ToSizes(data_order.ToStandard(call[0].shape));
  const Sizes kernel = ToSizes(kernel_order.ToStandard(call[1].shape));
  const Sizes taps(kernel.begin() + kFirstSpatialAxis, kernel.end());
  if (!taps.IsFixed()) return UnsupportedError("the sizes of its window must be fixed");
  const Ints sizes = taps.values();
  HONE_RETURN_IF_ERROR(call.ExpectRedundant("channels", kernel[0]));
  HONE_RETURN_IF_ERROR(call.ExpectRedundant("kernel_size", sizes));
  HONE_ASSIGN_OR_RETURN(const int64_t groups, ReadGroups(call, data[1], kernel));
  HONE_ASSIGN_OR_RETURN(const std::vector<WindowAxis> window,
                        ReadWindow(call, data, sizes, /*ceil_mode=*/false));

  const TensorRef padded =
      PadForWindow(call.builder(), call[0], data_order, window, Constant(call[0].type, 0));
  std::vector<Expr> shape = {data[0], kernel[0]};
  for (const WindowAxis& axis : window) shape.emplace_back(axis.output);
  std::vector<Expr> over = ToExtents(sizes);
  over.emplace_back(kernel[1]);
  const auto term = [&](const Indices& ordered, const Indices& r) {
    const Indices i = out_order.ToStandard(ordered);
    const Expr channel =
        groups == 1 ? r.back()
                    : FloorDiv(i[1], kernel[0].value() / groups) * kernel[1].value() + r.back();
    Indices pixel = {i[0], channel};
    Indices tap = {i[1], r.back()};
    for (int k = 0; k < rank; ++k) {
      pixel.push_back(window[k].Tap(i[kFirstSpatialAxis + k], r[k]));
      tap.push_back(r[k]);
    }
    return Cast(SumType(type), padded(data_order.FromStandard(pixel))) *
           Cast(SumType(type), call[1](kernel_order.FromStandard(tap)));
  };
  const TensorRef sum =
      call.builder().Reduce(ExprKind::kAdd, out_order.FromStandard(shape), over, term);
  return call.Return(CastTensor(call.builder(), sum, type));
}

}  // namespace

Definition FindConvolution(Op op) {
  switch (op) {
    case Op::kConv1d:
      return [](OpCall& call) { return DefineConvolution(call, 1); };
    case Op::kConv2d:
      return [](OpCall& call) { return DefineConvolution(call, 2); };
    case Op::kConv3d:
      return [](OpCall& call) { return DefineConvolution(call, 3); };
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
