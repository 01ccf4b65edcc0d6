// The flags of the commands that work on tuning records.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/cli/commands.h"

namespace hone::cli {

CLI::App* AddDb(CLI::App& root, DbCommand& command);
CLI::App* AddReport(CLI::App& root, ReportCommand& command);

}  // namespace hone::cli
