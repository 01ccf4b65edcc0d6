// What convolutions and pools share: layouts, and windows that slide over the spatial axes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ops/op_call.h"

namespace hone::ops {

// An order of axes, such as "NHWC", relative to a standard one, such as "NCHW".
class AxisOrder {
 public:
  // The two axes before the spatial ones in the standard order.
  static constexpr std::string_view kData = "NC";
  static constexpr std::string_view kKernel = "OI";

  // The fallback is the standard order, unless one is given.
  static absl::StatusOr<AxisOrder> Read(OpCall& call, std::string_view attribute,
                                        std::string_view leading, int spatial_rank,
                                        std::string_view fallback = {});

  const std::string& name() const { return name_; }

  // These reorder a shape or indices.
  Indices ToStandard(const Indices& items) const;
  Indices FromStandard(const Indices& items) const;

 private:
  std::string name_;
  std::vector<size_t> positions_;  // Of each standard axis.
};

// Where the spatial axes start in the standard order.
inline constexpr size_t kFirstSpatialAxis = 2;

// A window's way along one spatial axis.
struct WindowAxis {
  Size input;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  Size before;  // Padding.
  Size after;
  Size overhang;  // How far the last window may pass the padding, in ceil mode.
  Size output;

  // The position in the padded input of a window's tap.
  Expr Tap(const Expr& window, const Expr& tap) const { return window * stride + tap * dilation; }
};

// An attribute with a size for each spatial axis, or one for all.
absl::StatusOr<Ints> ReadSpatialSizes(OpCall& call, std::string_view name, int spatial_rank,
                                      std::optional<Ints> fallback = {});

// Reads strides, dilation and padding. `shape` is the data's, in the standard order.
absl::StatusOr<std::vector<WindowAxis>> ReadWindow(OpCall& call, const Sizes& shape,
                                                   const Ints& sizes, bool ceil_mode);

TensorRef PadForWindow(WorkloadBuilder& builder, const TensorRef& data, const AxisOrder& order,
                       std::span<const WindowAxis> window, const Expr& fill);

}  // namespace hone::ops
