#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/onnx/model.h"

namespace hone::frontend {

// The nodes that the graph's outputs need, each after those that it reads and otherwise in the
// file's order. Fails on a cycle, and on a name that is defined twice or never.
absl::StatusOr<std::vector<const OnnxNode*>> OrderNodes(const OnnxGraph& graph);

}  // namespace hone::frontend
