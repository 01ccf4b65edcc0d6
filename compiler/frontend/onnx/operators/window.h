// How a kernel slides over the spatial axes, as the attributes of a convolution or a pool say.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/frontend/onnx/operators.h"

namespace hone::frontend {

struct OnnxWindow {
  Sizes input;
  Ints kernel;
  Ints strides;
  Ints dilations;
  Sizes pads;  // Those before, then those after.

  int64_t rank() const { return std::ssize(input); }
  int64_t Span(int64_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  // How many whole windows fit along each axis.
  Sizes Outputs() const;
  Attributes ToAttributes() const {
    return {{"strides", strides}, {"dilation", dilations}, {"padding", pads}};
  }

  // [taps, axes]: where each tap of the first window lies in the input.
  Term TapOffsets(NetworkWriter& writer) const;
  // [windows, taps, axes]: the same for all windows.
  Term TapCoordinates(NetworkWriter& writer, const Sizes& outputs) const;
};

// The first input's sizes after the batch and the channels, of which there are one to three.
absl::StatusOr<Sizes> SpatialSizes(const NodeWriter& node);

// The first ignores auto_pad.
absl::StatusOr<OnnxWindow> ReadExplicitWindow(const NodeWriter& node, const Sizes& input,
                                              const Ints& kernel);
absl::StatusOr<OnnxWindow> ReadOnnxWindow(const NodeWriter& node, const Ints& kernel);

// That there are `length` values, from `least` to 2^31 - 1.
absl::Status CheckWindowList(std::string_view name, const Ints& values, int64_t length,
                             int64_t least);

// The attributes that all windows have, after an operator's own.
std::vector<OnnxAttributeRule> WithWindow(std::vector<OnnxAttributeRule> rules);

}  // namespace hone::frontend
