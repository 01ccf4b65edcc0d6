// The hone program.
#include <new>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/codegen/llvm_errors.h"
#include "compiler/codegen/resolve_target.h"
#include "rpc/agent/agent_main.h"
#include "rpc/credentials.h"
#include "runtime/runner/worker_main.h"
#include "support/last_resort.h"
#include "tools/cli/command_line.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"

namespace hone {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

int Finish(const absl::Status& status, int failure = kFailure) {
  if (status.ok()) return 0;
  PrintError(status.message());
  return failure;
}

int Main(const absl::StatusOr<Command>& command) {
  if (!command.ok()) return Finish(command.status(), kWrongUsage);
  // A worker answers that it is out of memory, and goes on.
  if (!std::holds_alternative<WorkerCommand>(*command)) {
    ExitWhenOutOfResources();
    ExitWhenLlvmIsOutOfMemory();
  }
  return std::visit(
      absl::Overload{[](const WorkerCommand&) { return RunWorker(); },
                     [](const ServeCommand& serve) {
                       return RunAgent("hone serve", serve.arguments, DescribeHost());
                     },
                     [](const PrintCommand& print) { return Finish(PrintResult(print.text)); },
                     [](const auto& other) { return Finish(Execute(other)); }},
      *command);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  hone::SkipOpenSslCleanup();
  return hone::Main(hone::ParseCommandLine({argv + 1, argv + argc}));
}
