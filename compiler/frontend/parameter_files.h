#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/npz.h"

namespace hone {

// Reads TVM's .params, safetensors or NumPy's files, told apart by content.
absl::StatusOr<std::vector<NamedArray>> ReadParameters(const std::string& path);

}  // namespace hone
