#pragma once

#include "absl/status/statusor.h"
#include "compiler/frontend/faults.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/torch/program.h"
#include "compiler/graph/graph.h"

namespace hone::frontend::torch {

// Writes `program` in the graph language, sharing its weights. Those that it changes become state.
// If anything is unsupported, the error lists all of it, and so does `refusals`.
absl::StatusOr<Module> ImportProgram(const Program& program, const LoadOptions& options,
                                     Refusals* refusals = nullptr);

}  // namespace hone::frontend::torch
