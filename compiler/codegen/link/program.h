#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/link/model.h"

namespace hone::codegen {

// Where each image's weights start, and then where the last ones end.
std::vector<int64_t> WeightOffsets(std::span<const ModelImage> images);

// The images' kernels, and an object that describes them to the runtime, as runtime/program.h lays
// out.
absl::StatusOr<std::vector<std::string>> ProgramObjects(std::span<const ModelImage> images);

}  // namespace hone::codegen
