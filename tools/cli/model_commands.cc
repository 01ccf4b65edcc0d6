// compile, tune, run, verify, opt and report.
#include "absl/strings/str_cat.h"
#include "api/descriptions.h"
#include "api/report.h"
#include "api/verilog.h"
#include "support/status.h"
#include "tools/cli/commands.h"

namespace hone::cli {
namespace {

absl::Status CompileToC(const CompileCommand& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const api::SourceInC code, api::CompileToC(command));
  if (command.emit == api::Emit::kSource) return PrintResult(code.listing);
  Description out = {{{"model", command.model}, {"target", "c"}, {"kernels", code.kernels}}};
  out.Line("Wrote ", out.Field("output", command.output),
           " in C99: ", out.Field("weight_bytes", code.weight_bytes), " bytes of weights, and ",
           out.Field("arena_bytes", code.workspace_bytes), " of workspace");
  if (out.Field("from_records", code.from_records) > 0)
    out.Line(code.from_records, " of ", code.kernels, " kernels are from records");
  return PrintResult(form, out);
}

// Says whether it was interrupted.
absl::StatusOr<bool> TuneAndPrint(const api::TuneOptions& command, Form form) {
  if (NamesVerilog(command.target)) {
    HONE_ASSIGN_OR_RETURN(const api::TunedVerilog tuned, api::TuneVerilog(command));
    HONE_RETURN_IF_ERROR(PrintResult(form, tuned.description));
    return tuned.is_stopped;
  }
  HONE_ASSIGN_OR_RETURN(const api::TuneResult result, api::Tune(command));
  HONE_RETURN_IF_ERROR(PrintResult(form, Describe(result)));
  return result.summary.end == autotuner::TuneEnd::kStopped;
}

}  // namespace

absl::Status Execute(const CompileCommand& command, Form form) {
  if (NamesC(command.target)) return CompileToC(command, form);
  if (NamesVerilog(command.target)) {
    HONE_ASSIGN_OR_RETURN(const Description written, api::CompileToVerilog(command));
    return PrintResult(form, written);
  }
  if (command.uses_cache) {
    HONE_ASSIGN_OR_RETURN(const api::CachedLibrary library, api::CompileThroughCache(command));
    return PrintResult(form, {library.report, library.written ? Describe(*library.written).text
                                                              : absl::StrCat("Found ", library.path,
                                                                             " in the cache\n")});
  }
  HONE_ASSIGN_OR_RETURN(const api::Compilation result, api::Compile(command));
  if (command.emit == api::Emit::kNothing) return PrintResult(form, Describe(*result.written));
  if (result.written) PrintProgress(Describe(*result.written).text);
  return PrintResult(result.listing);
}

absl::Status Execute(const api::TuneOptions& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const bool is_stopped, TuneAndPrint(command, form));
  if (!is_stopped) return absl::OkStatus();
  return absl::CancelledError(absl::StrCat(
      "interrupted", command.output.empty() ? "" : " before writing ", command.output,
      "; every measurement is saved, so tune again to go on, or compile with what there is"));
}

absl::Status Execute(const api::RunOptions& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const api::RunResult result, api::Run(command));
  return PrintResult(form, Describe(result));
}

absl::Status Execute(const api::VerifyOptions& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const api::VerifyResult result, api::Verify(command));
  HONE_RETURN_IF_ERROR(PrintResult(form, Describe(result)));
  if (result.Matches()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(command.model, ": the outputs differ from ",
                   command.expected.empty() ? "the reference" : command.expected));
}

absl::Status Execute(const api::TransformOptions& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const std::string text, api::Transform(command));
  return PrintResult(form, {{{"model", command.model}, {"output", command.output}}, text});
}

absl::Status Execute(const ReportCommand& command, Form /*form*/) {
  HONE_RETURN_IF_ERROR(api::WriteReport(command));
  return PrintResult(absl::StrCat("Wrote ", command.output, "\n"));
}

}  // namespace hone::cli
