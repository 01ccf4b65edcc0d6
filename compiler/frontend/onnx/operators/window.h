// How a kernel slides over the spatial axes, as the attributes of a convolution or a pool say.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/frontend/formulas/window.h"
#include "compiler/frontend/onnx/operators.h"

namespace hone::frontend {

// The first input's sizes after the batch and the channels, of which there are one to three.
absl::StatusOr<Sizes> SpatialSizes(const NodeWriter& node);

// The first ignores auto_pad.
absl::StatusOr<SlidingWindow> ReadExplicitWindow(const NodeWriter& node, const Sizes& input,
                                                 const Ints& kernel);
absl::StatusOr<SlidingWindow> ReadOnnxWindow(const NodeWriter& node, const Ints& kernel);

// The attributes that all windows have, after an operator's own.
std::vector<OnnxAttributeRule> WithWindow(std::vector<OnnxAttributeRule> rules);

}  // namespace hone::frontend
