// The flags of the commands that work on tuning records.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/cli/options.h"

namespace hone {

CLI::App* AddDb(CLI::App& root, DbCommand& command);
CLI::App* AddReport(CLI::App& root, ReportCommand& command);

}  // namespace hone
