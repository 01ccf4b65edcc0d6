#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hone::driver {

// Calls `task` for 0 to `count` - 1 on all cores, and returns the failure with the lowest index.
// Tasks after a failure may be skipped.
absl::Status ParallelFor(size_t count, absl::FunctionRef<absl::Status(size_t)> task);

}  // namespace hone::driver
