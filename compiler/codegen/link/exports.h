#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace hone::codegen {

// Renames the bundle's functions, and makes every other symbol local, so that bundles cannot clash.
absl::StatusOr<std::string> ExportBundle(const std::string& object, std::string_view name);

}  // namespace hone::codegen
