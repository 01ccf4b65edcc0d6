#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/graph/graph.h"

namespace hone {

// Writes `model` in the graph language, sharing its weights. If anything is unsupported, the error
// lists all of it, and so does `unsupported`.
absl::StatusOr<Module> ImportOnnx(const OnnxModel& model, const LoadOptions& options,
                                  std::vector<std::string>* unsupported = nullptr);

}  // namespace hone
