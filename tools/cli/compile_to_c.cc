#include "tools/cli/compile_to_c.h"

#include <optional>
#include <string>

#include "compiler/driver/embedded_c.h"
#include "compiler/graph/printer.h"
#include "support/status.h"
#include "tools/cli/console.h"
#include "tools/cli/json.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"

namespace hone {

absl::Status ExecuteForC(const CompileCommand& command) {
  HONE_RETURN_IF_ERROR(RefuseTvmLog(command.database));
  if (command.strict) return InvalidError("--strict: C is not tuned, so it has no records");
  if (command.emit != Emit::kNothing && command.emit != Emit::kSource)
    return UnsupportedError("c has no such form; use --emit source");
  if (!command.database.empty())
    PrintWarning(absl::StrCat("C is not tuned, so ", command.database, " is not used"));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(const Module module, LoadModule(command));
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, module));
  const absl::StatusOr<EmbeddedC> code = CompileToC(network, command.module_name);
  HONE_RETURN_IF_ERROR(At(command.model, code.status()));
  const auto whole = [&] {
    return absl::StrCat(code->header, "\n", code->model, "\n", code->kernels);
  };
  if (file) {
    HONE_RETURN_IF_ERROR(
        file->Append(command.format == OutputFormat::kModelLibrary
                         ? PackModelLibrary(*code, PrintModule(module, {.metadata = false}))
                         : whole()));
    HONE_RETURN_IF_ERROR(file->Commit());
  }
  if (command.emit == Emit::kSource) return PrintResult(whole());
  if (command.json) {
    return PrintResult(Dump(Json{{"model", command.model},
                                 {"output", command.output},
                                 {"target", "c"},
                                 {"kernels", network.graph.workloads.size()},
                                 {"weight_bytes", code->weight_bytes},
                                 {"arena_bytes", code->workspace_bytes}}));
  }
  return PrintResult(absl::StrCat("Wrote ", command.output, " in C99: ", code->weight_bytes,
                                  " bytes of weights, and ", code->workspace_bytes,
                                  " of workspace\n"));
}

}  // namespace hone
