// The command line of `hone quantize`.
#pragma once

#include <CLI/CLI.hpp>

#include "absl/status/status.h"
#include "tools/cli/options.h"

namespace hone {

CLI::App* AddQuantize(CLI::App& root, QuantizeCommand& command);

// Checks the flags against each other, and fills in what they imply.
absl::Status SettleQuantizeFlags(const CLI::App& app, QuantizeCommand& command);

}  // namespace hone
