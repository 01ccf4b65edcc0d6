#pragma once

#include "absl/status/statusor.h"
#include "compiler/frontend/faults.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/tflite/model.h"
#include "compiler/graph/graph.h"

namespace hone::frontend::tflite {

// Writes the first subgraph with its tensors' names, or else the signature `options.entry` with its
// own. Variables become state. If anything is unsupported, the error lists all of it, and so does
// `refusals`.
absl::StatusOr<Module> ImportModel(const Model& model, const LoadOptions& options,
                                   Refusals* refusals = nullptr);

}  // namespace hone::frontend::tflite
