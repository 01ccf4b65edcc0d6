// Convolutions and pools.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/transposed_convolution.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone {
namespace {

using enum OnnxAttributeRule::Kind;

// The core operator for 1, 2 and 3 spatial dimensions.
using OpByRank = std::array<Op, 3>;

// How a kernel slides over the spatial axes.
struct Window {
  Shape input;
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;  // Those before, then those after.

  size_t rank() const { return input.size(); }
  int64_t Span(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
};

absl::Status CheckList(std::string_view name, const Ints& values, size_t length, int64_t least) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  const auto in_range = [&](int64_t value) { return value >= least && value <= kMost; };
  if (values.size() == length && std::ranges::all_of(values, in_range)) return absl::OkStatus();
  return InvalidError(name, "=", ListText(values), " must be ", length, " numbers from ", least,
                      " to ", kMost);
}

// Ignores auto_pad.
absl::StatusOr<Window> ReadExplicitWindow(const NodeWriter& node, const Ints& kernel) {
  const Shape& shape = node.input(0).shape();
  if (shape.size() < 3) return InvalidError("its input must have rank 3 or more");
  const size_t rank = shape.size() - 2;
  if (rank > 3) return UnsupportedError(rank, " spatial dimensions");
  Window window = {.input = {shape.begin() + 2, shape.end()},
                   .kernel = kernel,
                   .strides = node.IntList("strides", Ints(rank, 1)),
                   .dilations = node.IntList("dilations", Ints(rank, 1)),
                   .pads = node.IntList("pads", Ints(2 * rank, 0))};
  HONE_RETURN_IF_ERROR(CheckList("kernel_shape", window.kernel, rank, 1));
  HONE_RETURN_IF_ERROR(CheckList("strides", window.strides, rank, 1));
  HONE_RETURN_IF_ERROR(CheckList("dilations", window.dilations, rank, 1));
  HONE_RETURN_IF_ERROR(CheckList("pads", window.pads, 2 * rank, 0));
  return window;
}

absl::StatusOr<Window> ReadWindow(const NodeWriter& node, const Ints& kernel) {
  HONE_ASSIGN_OR_RETURN(Window window, ReadExplicitWindow(node, kernel));
  const size_t rank = window.rank();
  const std::string mode = node.String("auto_pad", "NOTSET");
  if (mode == "NOTSET") return window;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t outputs = (window.input[axis] + stride - 1) / stride;
    const int64_t needed = (outputs - 1) * stride + window.Span(axis) - window.input[axis];
    const int64_t total = mode == "VALID" ? 0 : std::max<int64_t>(needed, 0);
    window.pads[axis] = mode == "SAME_LOWER" ? total - total / 2 : total / 2;
    window.pads[rank + axis] = total - window.pads[axis];
  }
  return window;
}

Attributes WindowAttributes(const Window& window) {
  return {{"strides", window.strides}, {"dilation", window.dilations}, {"padding", window.pads}};
}

absl::StatusOr<Ints> KernelOfWeights(const NodeWriter& node) {
  const TypedValue& weights = node.input(1);
  if (weights.rank() < 3) return InvalidError("its weights must have rank 3 or more");
  Ints kernel(weights.shape().begin() + 2, weights.shape().end());
  if (node.IntList("kernel_shape", kernel) != kernel) {
    return InvalidError("its kernel_shape does not fit weights of shape ",
                        ListText(weights.shape()));
  }
  return kernel;
}

ValueOr AddBias(NodeWriter& node, const ValueOr& result) {
  return node.HasInput(2) ? node.Call(Op::kBiasAdd, {result, node.input(2)}) : result;
}

ValueOr Conv(NodeWriter& node) {
  constexpr OpByRank kOps = {Op::kConv1d, Op::kConv2d, Op::kConv3d};
  HONE_ASSIGN_OR_RETURN(const Ints kernel, KernelOfWeights(node));
  HONE_ASSIGN_OR_RETURN(const Window window, ReadWindow(node, kernel));
  Attributes attributes = WindowAttributes(window);
  attributes.Set("groups", node.Int("group", 1));
  return AddBias(node,
                 node.Call(kOps[window.rank() - 1], {node.input(0), node.input(1)}, attributes));
}

absl::StatusOr<std::vector<TransposedAxis>> ReadTransposedAxes(const NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Ints kernel, KernelOfWeights(node));
  HONE_ASSIGN_OR_RETURN(const Window window, ReadExplicitWindow(node, kernel));
  const size_t rank = window.rank();
  const Ints extra = node.IntList("output_padding", Ints(rank, 0));
  const Ints sizes = node.IntList("output_shape", {});
  HONE_RETURN_IF_ERROR(CheckList("the input's size", window.input, rank, 1));
  HONE_RETURN_IF_ERROR(CheckList("output_padding", extra, rank, 0));
  if (!sizes.empty()) HONE_RETURN_IF_ERROR(CheckList("output_shape", sizes, rank, 1));
  const std::string mode = node.String("auto_pad", "NOTSET");
  std::vector<TransposedAxis> axes;
  for (size_t k = 0; k < rank; ++k) {
    const int64_t stride = window.strides[k];
    const int64_t whole = (window.input[k] - 1) * stride + window.Span(k) + extra[k];
    int64_t first = window.pads[k];
    int64_t outputs = whole - first - window.pads[rank + k];
    if (!sizes.empty() || mode.starts_with("SAME")) {
      outputs = sizes.empty() ? window.input[k] * stride : sizes[k];
      const int64_t cut = std::max<int64_t>(whole - outputs, 0);
      first = mode == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    }
    if (outputs < 1) return InvalidError("pads=", ListText(window.pads), " leave no output");
    axes.push_back({stride, window.dilations[k], first, outputs});
  }
  return axes;
}

ValueOr ConvTranspose(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const std::vector<TransposedAxis> axes, ReadTransposedAxes(node));
  const TypedValue& x = node.input(0);
  const TypedValue& weights = node.input(1);
  const int64_t channels = x.shape()[1];
  const int64_t groups = node.Int("group", 1);
  if (groups < 1 || groups > channels || channels % groups != 0 || weights.shape()[0] != channels) {
    return InvalidError("group=", groups, " and weights of shape ", ListText(weights.shape()),
                        " do not fit ", channels, " input channels");
  }
  return AddBias(node, TransposedConvolution(node, x, weights, groups, axes));
}

ValueOr Pool(NodeWriter& node, const OpByRank& ops, std::optional<bool> count_include_pad) {
  HONE_ASSIGN_OR_RETURN(const Ints kernel, node.Require<Ints>("kernel_shape"));
  HONE_ASSIGN_OR_RETURN(const Window window, ReadWindow(node, kernel));
  // With auto_pad, the specification's sizes are the same whether rounded up or down.
  const bool round_up = node.Flag("ceil_mode") && node.String("auto_pad", "NOTSET") == "NOTSET";
  Attributes attributes = WindowAttributes(window);
  attributes.Set("pool_size", kernel);
  attributes.Set("ceil_mode", round_up);
  if (count_include_pad) attributes.Set("count_include_pad", *count_include_pad);
  return node.Call(ops[window.rank() - 1], {node.input(0)}, attributes);
}

ValueOr MaxPool(NodeWriter& node) {
  return Pool(node, {Op::kMaxPool1d, Op::kMaxPool2d, Op::kMaxPool3d}, std::nullopt);
}

ValueOr AveragePool(NodeWriter& node) {
  return Pool(node, {Op::kAvgPool1d, Op::kAvgPool2d, Op::kAvgPool3d},
              node.Flag("count_include_pad"));
}

template <Op kOnImages, Op kReduction>
ValueOr GlobalPool(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  if (x.rank() < 3) return InvalidError("its input must have rank 3 or more");
  if (x.rank() == 4) return node.Call(kOnImages, {x});
  Ints axes = FirstIntegers(x.rank());
  axes.erase(axes.begin(), axes.begin() + 2);
  return node.Call(kReduction, {x}, {{"axis", axes}, {"keepdims", true}});
}

// The attributes that all windows have, after an operator's own.
std::vector<OnnxAttributeRule> WithWindow(std::vector<OnnxAttributeRule> rules) {
  rules.insert(rules.end(), {{"auto_pad", kString, "NOTSET SAME_UPPER SAME_LOWER VALID"},
                             {"dilations", kInts},
                             {"kernel_shape", kInts},
                             {"pads", kInts},
                             {"strides", kInts}});
  return rules;
}

}  // namespace

std::vector<OnnxOperator> OnnxWindows() {
  return {
      {"AveragePool", AveragePool, 1, 1,
       WithWindow({{"ceil_mode", kInt}, {"count_include_pad", kInt}})},
      {"Conv", Conv, 2, 3, WithWindow({{"group", kInt}})},
      {"ConvTranspose", ConvTranspose, 2, 3,
       WithWindow({{"group", kInt}, {"output_padding", kInts}, {"output_shape", kInts}})},
      {"GlobalAveragePool", GlobalPool<Op::kGlobalAvgPool2d, Op::kMean>},
      {"GlobalMaxPool", GlobalPool<Op::kGlobalMaxPool2d, Op::kMax>},
      // `storage_order` matters only for the second output, which is refused.
      {"MaxPool", MaxPool, 1, 1, WithWindow({{"ceil_mode", kInt}, {"storage_order", kInt}})},
  };
}

}  // namespace hone
