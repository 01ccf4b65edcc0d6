#include "compiler/frontend/onnx/operators/window.h"

#include <string>

#include "support/status.h"

namespace hone::frontend {

absl::StatusOr<Sizes> SpatialSizes(const NodeWriter& node) {
  const Sizes& shape = node.input(0).sizes();
  if (shape.size() < 3) return InvalidError("its input must have rank 3 or more");
  if (shape.size() > 5) return UnsupportedError(shape.size() - 2, " spatial dimensions");
  return Sizes(shape.begin() + 2, shape.end());
}

absl::StatusOr<SlidingWindow> ReadExplicitWindow(const NodeWriter& node, const Sizes& input,
                                                 const Ints& kernel) {
  const int64_t rank = std::ssize(input);
  const Ints pads = node.IntList("pads", Ints(2 * rank, 0));
  SlidingWindow window = {.input = input,
                          .kernel = kernel,
                          .strides = node.IntList("strides", Ints(rank, 1)),
                          .dilations = node.IntList("dilations", Ints(rank, 1)),
                          .pads = pads};
  HONE_RETURN_IF_ERROR(window.Check());
  return window;
}

absl::StatusOr<SlidingWindow> ReadOnnxWindow(const NodeWriter& node, const Ints& kernel) {
  HONE_ASSIGN_OR_RETURN(const Sizes input, SpatialSizes(node));
  HONE_ASSIGN_OR_RETURN(SlidingWindow window, ReadExplicitWindow(node, input, kernel));
  const std::string mode = node.String("auto_pad", "NOTSET");
  if (mode == "VALID") window.pads = Sizes(window.pads.size(), 0);
  if (mode.starts_with("SAME")) window.PadToKeepSize(mode == "SAME_LOWER");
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
