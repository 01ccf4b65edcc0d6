#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/cli/commands.h"

namespace hone::cli {

// The agent reads its own flags.
struct ServeCommand {
  std::vector<std::string> arguments;
};

// --help and --version.
struct PrintCommand {
  std::string text;
};

using Command =
    std::variant<PrintCommand, api::TuneOptions, CompileCommand, api::RunOptions,
                 api::VerifyOptions, api::BenchOptions, api::TransformOptions, api::QuantizeOptions,
                 InspectCommand, DbCommand, ReportCommand, DoctorCommand, ServeCommand>;

struct Printing {
  Form form = Form::kText;
  bool progress_lines = false;
};

// `arguments` come without the program's name. A failure is wrong usage.
absl::StatusOr<Command> ParseCommandLine(std::vector<std::string> arguments, Printing& printing);

}  // namespace hone::cli
