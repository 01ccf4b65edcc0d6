// The command line of `hone opt`.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/cli/commands.h"

namespace hone::cli {

CLI::App* AddOpt(CLI::App& root, api::TransformOptions& command);

}  // namespace hone::cli
