// Bounds on the elements of integer tensors, which show that a check cannot fail.
#pragma once

#include <optional>

#include "compiler/graph/graph.h"

namespace hone::passes {

struct ValueRange {
  Size least;
  Size greatest;
};

// For a value of a function without `?`. Nothing if no bounds are known.
std::optional<ValueRange> FindRange(const Function& function, ValueId value);

}  // namespace hone::passes
