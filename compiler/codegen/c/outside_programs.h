// Runs the compilers and emulators that take generated source further.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace hone::codegen {

// On the PATH.
std::optional<std::string> FindProgram(std::string_view name);

// Gives what it prints, which passes through `folder`. No shell reads the words.
absl::StatusOr<std::string> RunProgram(const std::string& folder,
                                       const std::vector<std::string>& words,
                                       unsigned most_seconds = 600);

}  // namespace hone::codegen
