// The command line of `hone opt`.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/cli/options.h"

namespace hone {

CLI::App* AddOpt(CLI::App& root, OptCommand& command);

}  // namespace hone
