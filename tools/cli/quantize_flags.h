// The command line of `hone quantize`.
#pragma once

#include <CLI/CLI.hpp>

#include "absl/status/status.h"
#include "tools/cli/commands.h"

namespace hone::cli {

CLI::App* AddQuantize(CLI::App& root, api::QuantizeOptions& command);

// Checks the flags against each other, and fills in what they imply.
absl::Status SettleQuantizeFlags(const CLI::App& app, api::QuantizeOptions& command);

}  // namespace hone::cli
