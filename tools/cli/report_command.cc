#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/library.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/tuning_report.h"

namespace hone {

absl::Status Execute(const ReportCommand& command) {
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(const TargetRecords records, OpenRecords(command));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  const Target& target = records.target;
  HONE_ASSIGN_OR_RETURN(TuningReport report,
                        ReadTuningReport(*records.database, network.graph, target));
  if (std::ranges::none_of(report.kernels, [](const ReportedKernel& k) { return k.trials > 0; })) {
    return InvalidError(command.model,
                        ": there are no trials to report; run 'hone tune' with the "
                        "same --db, --target, --threads and shapes");
  }
  report.model = command.model;
  HONE_ASSIGN_OR_RETURN(const Target host, records.machine->ChooseCpu("host", 0));
  if (!records.machine->is_emulated() && host.cpu == target.cpu &&
      host.features == target.InstructionSets() && host.threads >= target.threads) {
    HONE_ASSIGN_OR_RETURN(report.limits, records.machine->Limits(target));
  }
  HONE_RETURN_IF_ERROR(file->Append(ToHtml(report)));
  HONE_RETURN_IF_ERROR(file->Commit());
  return PrintResult(absl::StrCat("Wrote ", command.output, "\n"));
}

}  // namespace hone
