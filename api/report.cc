#include "api/report.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "api/report/tuning_report.h"
#include "support/status.h"

namespace hone::api {

absl::Status WriteReport(const CommonOptions& options) {
  if (options.output.empty()) return InvalidError("name the page to write with -o");
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(options, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(const TargetRecords records, OpenRecords(options));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(options));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, BuildNetwork(options, std::move(module)));
  const Target& target = records.target;
  HONE_ASSIGN_OR_RETURN(TuningReport report,
                        ReadTuningReport(*records.database, network.graph, target));
  if (std::ranges::none_of(report.kernels, [](const ReportedKernel& k) { return k.trials > 0; })) {
    return InvalidError(options.model,
                        ": there are no trials to report; run 'hone tune' with the "
                        "same --db, --target, --threads and shapes");
  }
  report.model = options.model;
  HONE_ASSIGN_OR_RETURN(const Target host, records.machine->ChooseCpu("host", 0));
  if (!records.machine->is_emulated() && host.cpu == target.cpu &&
      host.features == target.InstructionSets() && host.threads >= target.threads) {
    HONE_ASSIGN_OR_RETURN(report.limits, records.machine->Limits(target));
  }
  HONE_RETURN_IF_ERROR(file->Append(ToHtml(report)));
  return file->Commit();
}

}  // namespace hone::api
