// A library takes and gives tensors, whatever @main does.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::language {

// Field 1 of a tuple %x becomes the input "x.1". A list of tensors becomes one tensor with another
// axis in front. `shapes` must give that of an input, and that of a result must follow from it.
absl::StatusOr<Module> FlattenInterface(Module module, const std::map<std::string, Shape>& shapes);

}  // namespace hone::language
