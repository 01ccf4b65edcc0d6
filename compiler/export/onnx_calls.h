// The operators that Normalize leaves, in ONNX's terms.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/export/onnx_graph.h"
#include "compiler/graph/graph.h"

namespace hone::exporter {

inline constexpr int kExportedOpset = 21;

// Gives the name of the call's result. A convolution may have its bias as a third operand.
absl::StatusOr<std::string> WriteOnnxCall(OnnxGraphWriter& writer, const Function& function,
                                          const Binding& call,
                                          const std::vector<std::string>& operands);

}  // namespace hone::exporter
