#include "api/transform.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "compiler/graph/text/printer.h"
#include "compiler/language/passes.h"
#include "compiler/quantize/partition.h"
#include "support/status.h"

namespace hone::api {
namespace {

absl::StatusOr<Module> Apply(LanguagePass pass, Module module) {
  if (pass == LanguagePass::kNormalForm) return language::ToNormalForm(std::move(module));
  if (pass == LanguagePass::kDeadCode) return language::EliminateDeadCode(std::move(module));
  if (pass == LanguagePass::kPartialEvaluation) return language::PartiallyEvaluate(module);
  if (module.Find("main") == nullptr) return InvalidError("there is no @main");
  if (pass == LanguagePass::kPartition)
    return PartitionConversions(std::move(module), quantize::PartitionMode::kEnabled);
  if (pass == LanguagePass::kPartitionFullyIntegral)
    return PartitionConversions(std::move(module), quantize::PartitionMode::kFullyIntegral);
  return pass == LanguagePass::kGradient ? language::Gradient(module)
                                         : driver::PrepareModule(std::move(module));
}

}  // namespace

absl::StatusOr<std::string> Transform(const TransformOptions& options) {
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(options, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(Module module, LoadAsWritten(options));
  for (const LanguagePass pass : options.passes) {
    absl::StatusOr<Module> result = Apply(pass, std::move(module));
    HONE_RETURN_IF_ERROR(At(options.model, result.status()));
    module = *std::move(result);
  }
  const bool lets = std::ranges::count(options.passes, LanguagePass::kNormalForm) != 0;
  HONE_ASSIGN_OR_RETURN(
      std::string text,
      NamesOnnxFile(options.output)
          ? SerializeModule(options, std::move(module))
          : PrintModule(module, {.metadata = file || options.lists_weights, .lets = lets}));
  if (!file) return text;
  HONE_RETURN_IF_ERROR(file->Append(text));
  HONE_RETURN_IF_ERROR(file->Commit());
  return "";
}

}  // namespace hone::api
