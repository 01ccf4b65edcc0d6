#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/cli/options.h"

namespace hone {

// `arguments` come without the program's name. A failure is wrong usage.
absl::StatusOr<Command> ParseCommandLine(std::vector<std::string> arguments);

}  // namespace hone
