// The two ends of the function that an importer writes.
#pragma once

#include <string>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/input_shapes.h"

namespace hone::frontend {

// `shape` is from ResolveInputShapes.
ValueOr WriteInput(NetworkWriter& writer, const DeclaredInput& input, DType element_type,
                   const Shape& shape);

// Uses up the writer's builder. An output that is named again keeps its place, as "y#2".
absl::StatusOr<Module> FinishModule(NetworkWriter& writer, const std::vector<TypedValue>& outputs,
                                    std::vector<std::string> names);

}  // namespace hone::frontend
