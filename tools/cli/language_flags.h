// The command line of `hone opt`, and the flags that `hone compile` shares with TVM's tvmc.
#pragma once

#include <CLI/CLI.hpp>

#include "absl/status/status.h"
#include "tools/cli/options.h"

namespace hone {

CLI::App* AddOpt(CLI::App& root, OptCommand& command);

void AddEmbeddedFlags(CLI::App& app, CompileCommand& command);
// Checks them together, and gives an archive its default name.
absl::Status SettleEmbeddedFlags(const CLI::App& app, CompileCommand& command);

}  // namespace hone
