#include <unistd.h>

#include <optional>
#include <string>
#include <utility>

#include "compiler/driver/pipeline.h"
#include "compiler/graph/printer.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/compile_to_c.h"
#include "tools/cli/console.h"
#include "tools/cli/library.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/results.h"

namespace hone {
namespace {

absl::StatusOr<std::string> PrintGraph(const Module& module) {
  HONE_ASSIGN_OR_RETURN(const Module prepared, PrepareModule(module));
  // The weights make the text a complete model, but they would flood a terminal.
  return PrintModule(prepared, {.metadata = isatty(STDOUT_FILENO) == 0});
}

Listing ListingFor(Emit emit) {
  if (emit == Emit::kLoops) return Listing::kLoops;
  if (emit == Emit::kSource) return Listing::kSource;
  return emit == Emit::kLlvm ? Listing::kLlvm : Listing::kAssembly;
}

absl::Status CheckForm(Emit emit, const Target& target) {
  if (!target.gpu) {
    if (emit != Emit::kSource) return absl::OkStatus();
    return UnsupportedError(
        "--emit source is for C, CUDA and OpenCL; for a CPU, use --emit llvm or --emit asm");
  }
  if (emit == Emit::kLlvm || (emit == Emit::kAssembly && target.gpu->api == GpuApi::kOpenCl)) {
    return UnsupportedError(target.cpu, " has no such form; use --emit source");
  }
  return absl::OkStatus();
}

absl::Status Print(const CompileCommand& command, const absl::StatusOr<std::string>& text) {
  return text.ok() ? PrintResult(*text) : At(command.model, text.status());
}

}  // namespace

absl::Status Execute(const CompileCommand& command) {
  if (command.target == "c") return ExecuteForC(command);
  HONE_ASSIGN_OR_RETURN(const TargetRecords records, OpenRecords(command));
  const Target& target = records.target;
  HONE_RETURN_IF_ERROR(CheckForm(command.emit, target));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  if (command.emit == Emit::kGraph) {
    HONE_RETURN_IF_ERROR(Print(command, PrintGraph(module)));
    if (!file && !command.strict) return absl::OkStatus();
  }

  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  HONE_ASSIGN_OR_RETURN(const NetworkSchedules schedules,
                        FindSchedules(*records.database, network.graph, target, command.strict));
  if (command.emit != Emit::kNothing && command.emit != Emit::kGraph) {
    HONE_RETURN_IF_ERROR(Print(
        command, ListKernels(network.graph, target, schedules.source, ListingFor(command.emit))));
  }
  if (!file) return absl::OkStatus();

  HONE_ASSIGN_OR_RETURN(const CompileResult result,
                        WriteLibrary(command, network, target, schedules, *file));
  if (command.emit == Emit::kNothing) {
    return PrintResult(command.json ? ToJson(result) : ToText(result));
  }
  PrintProgress(ToText(result));  // Standard output holds the listing alone.
  return absl::OkStatus();
}

}  // namespace hone
