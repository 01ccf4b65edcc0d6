#include "compiler/frontend/onnx/operators/window.h"

#include <algorithm>
#include <limits>
#include <string>

#include "compiler/frontend/formulas/formulas.h"
#include "support/status.h"

namespace hone::frontend {

Sizes OnnxWindow::Outputs() const {
  Sizes outputs;
  for (int64_t k = 0; k < rank(); ++k)
    outputs.push_back(FloorDiv(input[k] + pads[k] + pads[rank() + k] - Span(k), strides[k]) + 1);
  return outputs;
}

Term OnnxWindow::TapOffsets(NetworkWriter& writer) const {
  return CoordinatesOf(Count(writer, Sizes(kernel).Product()), kernel) *
             writer.SizeVector(dilations) -
         writer.SizeVector(Sizes(pads.begin(), pads.begin() + rank()));
}

Term OnnxWindow::TapCoordinates(NetworkWriter& writer, const Sizes& outputs) const {
  return (CoordinatesOf(Count(writer, outputs.Product()), outputs) * writer.SizeVector(strides))
             .Unsqueeze(1) +
         TapOffsets(writer);
}

absl::Status CheckWindowList(std::string_view name, const Ints& values, int64_t length,
                             int64_t least) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  const auto in_range = [&](int64_t value) { return value >= least && value <= kMost; };
  if (std::ssize(values) == length && std::ranges::all_of(values, in_range))
    return absl::OkStatus();
  return InvalidError(name, "=", ListText(values), " must be ", length, " numbers from ", least,
                      " to ", kMost);
}

absl::StatusOr<Sizes> SpatialSizes(const NodeWriter& node) {
  const Sizes& shape = node.input(0).sizes();
  if (shape.size() < 3) return InvalidError("its input must have rank 3 or more");
  if (shape.size() > 5) return UnsupportedError(shape.size() - 2, " spatial dimensions");
  return Sizes(shape.begin() + 2, shape.end());
}

absl::StatusOr<OnnxWindow> ReadExplicitWindow(const NodeWriter& node, const Sizes& input,
                                              const Ints& kernel) {
  const int64_t rank = std::ssize(input);
  const Ints pads = node.IntList("pads", Ints(2 * rank, 0));
  OnnxWindow window = {.input = input,
                       .kernel = kernel,
                       .strides = node.IntList("strides", Ints(rank, 1)),
                       .dilations = node.IntList("dilations", Ints(rank, 1)),
                       .pads = pads};
  HONE_RETURN_IF_ERROR(CheckWindowList("kernel_shape", window.kernel, rank, 1));
  HONE_RETURN_IF_ERROR(CheckWindowList("strides", window.strides, rank, 1));
  HONE_RETURN_IF_ERROR(CheckWindowList("dilations", window.dilations, rank, 1));
  HONE_RETURN_IF_ERROR(CheckWindowList("pads", pads, 2 * rank, 0));
  return window;
}

absl::StatusOr<OnnxWindow> ReadOnnxWindow(const NodeWriter& node, const Ints& kernel) {
  HONE_ASSIGN_OR_RETURN(const Sizes input, SpatialSizes(node));
  HONE_ASSIGN_OR_RETURN(OnnxWindow window, ReadExplicitWindow(node, input, kernel));
  const std::string mode = node.String("auto_pad", "NOTSET");
  if (mode == "NOTSET") return window;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const Size needed =
        (CeilDiv(input[axis], stride) - 1) * stride + window.Span(axis) - input[axis];
    const Size total = mode == "VALID" ? 0 : Max(needed, 0);
    window.pads[axis] = mode == "SAME_LOWER" ? CeilDiv(total, 2) : FloorDiv(total, 2);
    window.pads[window.rank() + axis] = total - window.pads[axis];
  }
  return window;
}

std::vector<OnnxAttributeRule> WithWindow(std::vector<OnnxAttributeRule> rules) {
  using enum OnnxAttributeRule::Kind;
  rules.insert(rules.end(), {{"auto_pad", kString, "NOTSET SAME_UPPER SAME_LOWER VALID"},
                             {"dilations", kInts},
                             {"kernel_shape", kInts},
                             {"pads", kInts},
                             {"strides", kInts}});
  return rules;
}

}  // namespace hone::frontend
