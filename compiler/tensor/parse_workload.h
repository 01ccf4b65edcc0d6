#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/tensor/workload.h"

namespace hone {

// Reads back what ToString wrote of a workload whose extents and strides are all known. Any other
// text is an error.
absl::StatusOr<Workload> ParseWorkload(std::string_view text);

}  // namespace hone
