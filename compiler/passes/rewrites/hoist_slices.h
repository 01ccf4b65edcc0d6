#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Where only one slice of a value is used, such as a classifier's first token, computes only that
// slice, as far back as the calls treat the sliced axis element by element.
absl::StatusOr<Function> HoistSlices(const Function& function);

}  // namespace hone::passes
