// The hone program.
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "api/program.h"
#include "compiler/codegen/llvm_errors.h"
#include "compiler/codegen/resolve_target.h"
#include "rpc/agent/agent_main.h"
#include "support/last_resort.h"
#include "tools/cli/command_line.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/console_listener.h"

namespace hone::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

int Finish(const absl::Status& status, int failure = kFailure) {
  if (status.ok()) return 0;
  PrintError(status.message());
  return failure;
}

int Main(std::vector<std::string> arguments) {
  ExitWhenOutOfResources();
  codegen::ExitWhenLlvmIsOutOfMemory();
  Printing printing;
  absl::StatusOr<Command> command = ParseCommandLine(std::move(arguments), printing);
  if (!command.ok()) return Finish(command.status(), kWrongUsage);
  ConsoleListener listener(printing.progress_lines);
  return std::visit(
      absl::Overload{[](ServeCommand& serve) {
                       return rpc::RunAgent("hone serve", serve.arguments, codegen::DescribeHost());
                     },
                     [](PrintCommand& print) { return Finish(PrintResult(print.text)); },
                     [&](auto& job) {
                       job.listener = &listener;
                       return Finish(Execute(job, printing.form));
                     }},
      *command);
}

}  // namespace
}  // namespace hone::cli

int main(int argc, char** argv) {
  hone::api::StartProgram(argc, argv);
  return hone::cli::Main({argv + 1, argv + argc});
}
