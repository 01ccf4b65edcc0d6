#include <optional>
#include <string>

#include "api/compile.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "compiler/driver/embedded/embedded_c.h"
#include "compiler/graph/text/printer.h"
#include "compiler/target/c_target.h"
#include "support/status.h"

namespace hone::api {

absl::StatusOr<SourceInC> CompileToC(const CompileOptions& options) {
  HONE_RETURN_IF_ERROR(CheckOptions(options));
  HONE_RETURN_IF_ERROR(RefuseTvmLog(options.database));

  if (options.emit != Emit::kNothing && options.emit != Emit::kSource)
    return UnsupportedError("c has no such form; use --emit source");
  const Target target = TargetInC(options.target);
  if (!options.database.empty() && target.cpu == "c")
    options.listener->Warn(
        absl::StrCat("the target names no -mcpu, so ", options.database, " is not used"));

  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(options, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(const Module module, LoadWithDefaults(options));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, BuildNetwork(options, module));
  HONE_ASSIGN_OR_RETURN(const auto schedules, FindSchedulesForC(options, network.graph));
  const int64_t untuned =
      std::ranges::count_if(schedules, [](const auto& trace) { return !trace; });
  if (options.strict && untuned > 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("--strict: no record for ", untuned, " of ", schedules.size(),
                     " kernels; run 'hone tune' with the same --db, --target and shapes"));
  }
  const absl::StatusOr<driver::EmbeddedC> code =
      CompileToC(network, target, {.name = options.module_name, .schedules = schedules});
  HONE_RETURN_IF_ERROR(At(options.model, code.status()));
  const auto whole = [&] {
    return absl::StrCat(code->header, "\n", code->model, "\n", code->kernels);
  };
  if (file) {
    HONE_ASSIGN_OR_RETURN(
        const std::string bytes,
        options.format == OutputFormat::kModelLibrary
            ? driver::PackModelLibrary(*code, PrintModule(module, {.metadata = false}))
            : whole());
    HONE_RETURN_IF_ERROR(file->Append(bytes));
    HONE_RETURN_IF_ERROR(file->Commit());
  }
  return SourceInC{.listing = options.emit == Emit::kSource ? whole() : "",
                   .kernels = std::ssize(network.graph.workloads),
                   .from_records = std::ssize(schedules) - untuned,
                   .weight_bytes = code->weight_bytes,
                   .workspace_bytes = code->workspace_bytes};
}

}  // namespace hone::api
