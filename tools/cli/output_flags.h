// The flags that say what `hone compile` writes, and where.
#pragma once

#include <CLI/CLI.hpp>

#include "absl/status/status.h"
#include "tools/cli/commands.h"

namespace hone::cli {

// After -o and --emit, which some of these exclude.
void AddOutputFlags(CLI::App& app, CompileCommand& command);

// Fills in the defaults that depend on other flags, and refuses those that do not go together.
absl::Status SettleOutputFlags(const CLI::App& app, CompileCommand& command);

}  // namespace hone::cli
