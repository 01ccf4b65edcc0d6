#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/faults.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/graph/graph.h"

namespace hone::frontend {

// Writes `model` in the graph language, sharing its weights. If anything is unsupported, the error
// lists all of it, and so does `refusals`.
absl::StatusOr<Module> ImportOnnx(const OnnxModel& model, const LoadOptions& options,
                                  Refusals* refusals = nullptr);

}  // namespace hone::frontend
