#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/arrays/npz.h"

namespace hone::frontend {

// Reads TVM's .params, safetensors or NumPy's files, told apart by content.
absl::StatusOr<std::vector<NamedArray>> ReadParameters(const std::string& path);

}  // namespace hone::frontend
