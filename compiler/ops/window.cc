#include "compiler/ops/window.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "compiler/graph/text/spelling.h"
#include "support/status.h"

namespace hone::ops {
namespace {

constexpr int64_t kMaxWindowAttribute = std::numeric_limits<int32_t>::max();

absl::Status ExpectAtLeast(int64_t lowest, std::string_view name, const Ints& values) {
  if (std::ranges::all_of(values,
                          [&](int64_t v) { return v >= lowest && v <= kMaxWindowAttribute; })) {
    return absl::OkStatus();
  }
  return InvalidError(name, " must be ", lowest, " to 2^31 - 1, not ", ToString(Attribute(values)));
}

// The padding before each axis, then after each.
absl::StatusOr<Sizes> ReadPadding(OpCall& call, size_t spatial_rank) {
  HONE_ASSIGN_OR_RETURN(const Sizes given, call.SizeList("padding", Sizes{0}));
  if (given.size() != 1 && given.size() != spatial_rank && given.size() != 2 * spatial_rank) {
    return InvalidError("attribute padding must have 1, ", spatial_rank, " or ", 2 * spatial_rank,
                        " values, not ", given.size());
  }
  HONE_RETURN_IF_ERROR(given.IsFixed() ? ExpectAtLeast(0, "padding", given.values())
                                       : absl::OkStatus());
  if (!std::ranges::all_of(given,
                           [&](const Size& width) { return call.checks().AtMost(0, width); }))
    return InvalidError("padding must not be negative");
  Sizes padding;
  for (size_t k = 0; k < 2 * spatial_rank; ++k) padding.push_back(given[k % given.size()]);
  call.Record("padding", padding);
  return padding;
}

absl::Status CountWindows(WindowAxis& axis, bool ceil_mode, SizeChecks& checks) {
  const Size padded = axis.before + axis.input + axis.after;
  const int64_t span = (axis.size - 1) * axis.dilation + 1;
  const Size travel = padded - span + (ceil_mode ? axis.stride - 1 : 0);
  if (!checks.AtMost(0, travel)) {
    return InvalidError("a window that spans ", span, " does not fit a padded input of ", padded);
  }
  axis.output = FloorDiv(travel, axis.stride) + 1;
  // ONNX and PyTorch drop a last window that would start beyond the input.
  if (ceil_mode && !axis.after.IsAtMost(span - axis.stride))
    axis.output -= (axis.before + axis.input - (axis.output - 1) * axis.stride).IfPositive(0, 1);
  axis.overhang = ceil_mode ? axis.stride - 1 : 0;
  if (padded.IsFixed()) axis.overhang = Max((axis.output - 1) * axis.stride + span - padded, 0);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<AxisOrder> AxisOrder::Read(OpCall& call, std::string_view attribute,
                                          std::string_view leading, int spatial_rank,
                                          std::string_view fallback) {
  const std::string standard =
      absl::StrCat(leading, std::string_view("DHW").substr(3 - spatial_rank));
  AxisOrder order;
  HONE_ASSIGN_OR_RETURN(order.name_,
                        call.String(attribute, fallback.empty() ? standard : fallback));
  if (!std::ranges::is_permutation(order.name_, standard)) {
    return UnsupportedError(attribute, " must be an order of the letters ", standard, ", not ",
                            QuoteString(order.name_));
  }
  for (const char letter : standard) order.positions_.push_back(order.name_.find(letter));
  return order;
}

Indices AxisOrder::ToStandard(const Indices& items) const {
  Indices standard;
  for (const size_t position : positions_) standard.push_back(items[position]);
  return standard;
}

Indices AxisOrder::FromStandard(const Indices& items) const {
  Indices ordered(items.size());
  for (size_t axis = 0; axis < items.size(); ++axis) ordered[positions_[axis]] = items[axis];
  return ordered;
}

absl::StatusOr<Ints> ReadSpatialSizes(OpCall& call, std::string_view name, int spatial_rank,
                                      std::optional<Ints> fallback) {
  HONE_ASSIGN_OR_RETURN(Ints sizes, call.IntList(name, fallback));
  if (sizes.empty() && fallback) sizes = *std::move(fallback);
  if (sizes.size() == 1) sizes = Ints(spatial_rank, sizes[0]);
  if (std::ssize(sizes) != spatial_rank) {
    return InvalidError("attribute ", name, " must have ", spatial_rank, " values, not ",
                        sizes.size());
  }
  HONE_RETURN_IF_ERROR(ExpectAtLeast(1, name, sizes));
  call.Record(name, sizes);
  return sizes;
}

absl::StatusOr<std::vector<WindowAxis>> ReadWindow(OpCall& call, const Sizes& shape,
                                                   const Ints& sizes, bool ceil_mode) {
  const int rank = static_cast<int>(sizes.size());
  HONE_RETURN_IF_ERROR(ExpectAtLeast(1, "the window's size", sizes));
  HONE_ASSIGN_OR_RETURN(const Ints strides, ReadSpatialSizes(call, "strides", rank, Ints{1}));
  HONE_ASSIGN_OR_RETURN(const Ints dilation, ReadSpatialSizes(call, "dilation", rank, Ints{1}));
  HONE_ASSIGN_OR_RETURN(const Sizes padding, ReadPadding(call, rank));
  std::vector<WindowAxis> window;
  for (int k = 0; k < rank; ++k) {
    window.push_back({.input = shape[kFirstSpatialAxis + k],
                      .size = sizes[k],
                      .stride = strides[k],
                      .dilation = dilation[k],
                      .before = padding[k],
                      .after = padding[rank + k]});
    HONE_RETURN_IF_ERROR(CountWindows(window.back(), ceil_mode, call.checks()));
  }
  return window;
}

TensorRef PadForWindow(WorkloadBuilder& builder, const TensorRef& data, const AxisOrder& order,
                       std::span<const WindowAxis> window, const Expr& fill) {
  Indices before(kFirstSpatialAxis, 0);
  Indices after(kFirstSpatialAxis, 0);
  for (const WindowAxis& axis : window) {
    before.emplace_back(axis.before);
    after.emplace_back(axis.after + axis.overhang);
  }
  return builder.Pad(data, order.FromStandard(before), order.FromStandard(after), fill);
}

}  // namespace hone::ops
