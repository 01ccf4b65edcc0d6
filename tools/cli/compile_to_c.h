#pragma once

#include "absl/status/status.h"
#include "tools/cli/options.h"

namespace hone {

// `hone compile --target c`.
absl::Status ExecuteForC(const CompileCommand& command);

}  // namespace hone
