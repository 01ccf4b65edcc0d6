#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/tensor/size.h"
#include "compiler/tensor/workload.h"

namespace hone {

// These read back what ToString wrote. Any other text is an error.
absl::StatusOr<Workload> ParseWorkload(std::string_view text);
absl::StatusOr<Size> ParseSize(std::string_view text);

}  // namespace hone
