#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/graph/graph.h"

namespace hone::frontend {

struct Refusals {
  std::vector<std::string> unsupported;  // A line for each thing.
  std::vector<std::string> nodes;        // Those that are unsupported or wrong, by name.
};

// Writes `model` in the graph language, sharing its weights. If anything is unsupported, the error
// lists all of it, and so does `refusals`.
absl::StatusOr<Module> ImportOnnx(const OnnxModel& model, const LoadOptions& options,
                                  Refusals* refusals = nullptr);

}  // namespace hone::frontend
