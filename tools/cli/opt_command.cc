#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "compiler/graph/printer.h"
#include "compiler/language/passes.h"
#include "compiler/quantize/partition.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/json.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"

namespace hone {
namespace {

absl::StatusOr<Module> Apply(LanguagePass pass, Module module) {
  if (pass == LanguagePass::kNormalForm) return ToNormalForm(std::move(module));
  if (pass == LanguagePass::kDeadCode) return EliminateDeadCode(std::move(module));
  if (pass == LanguagePass::kPartialEvaluation) return PartiallyEvaluate(module);
  if (module.Find("main") == nullptr) return InvalidError("there is no @main");
  if (pass == LanguagePass::kPartition)
    return PartitionConversions(std::move(module), PartitionMode::kEnabled);
  if (pass == LanguagePass::kPartitionFullyIntegral)
    return PartitionConversions(std::move(module), PartitionMode::kFullyIntegral);
  return pass == LanguagePass::kGradient ? Gradient(module) : PrepareModule(std::move(module));
}

}  // namespace

absl::Status Execute(const OptCommand& command) {
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(Module module, LoadAsWritten(command));
  for (const LanguagePass pass : command.passes) {
    absl::StatusOr<Module> result = Apply(pass, std::move(module));
    HONE_RETURN_IF_ERROR(At(command.model, result.status()));
    module = *std::move(result);
  }
  // The weights make the text a complete model, but they would flood a terminal.
  const bool lets = std::ranges::count(command.passes, LanguagePass::kNormalForm) != 0;
  HONE_ASSIGN_OR_RETURN(
      const std::string text,
      NamesOnnxFile(command.output)
          ? SerializeModule(command, std::move(module))
          : PrintModule(module, {.metadata = file || isatty(STDOUT_FILENO) == 0, .lets = lets}));
  if (!file) return PrintResult(text);
  HONE_RETURN_IF_ERROR(file->Append(text));
  HONE_RETURN_IF_ERROR(file->Commit());
  if (!command.json) return absl::OkStatus();
  return PrintResult(Dump(Json{{"model", command.model}, {"output", command.output}}));
}

}  // namespace hone
