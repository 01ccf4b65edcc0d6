#include "tools/cli/library.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "autotuner/database/recorded_schedules.h"
#include "support/status.h"
#include "tools/cli/paths.h"
#include "tools/cli/units.h"

namespace hone {
namespace {

absl::Status RefuseMisses(const KernelGraph& graph, std::span<const std::optional<Miss>> misses) {
  const std::vector<std::string> workloads = DescribeWorkloads(graph);
  std::string list;
  int count = 0;
  for (size_t i = 0; i < misses.size(); ++i) {
    if (!misses[i]) continue;
    absl::StrAppend(&list, "\n  ", workloads[i], ": ", Describe(*misses[i]));
    ++count;
  }
  if (count == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "--strict: no record for ", count, " of ", FormatCount(std::ssize(misses), "kernel"),
      "; run 'hone tune' with the same --db, --target, --threads and shapes", list));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenRecords(const CommonOptions& options) {
  const std::string path = DatabasePath(options);
  if (path.empty()) return nullptr;
  absl::StatusOr<std::unique_ptr<Database>> database = OpenDatabase(path, DatabaseAccess::kRead);
  if (options.database.empty() && absl::IsNotFound(database.status())) return nullptr;
  return database;
}

absl::StatusOr<std::unique_ptr<ScheduleSource>> FindSchedules(Database* records,
                                                              const KernelGraph& graph,
                                                              const Target& target, bool strict) {
  if (records == nullptr) {
    const std::vector<std::optional<Miss>> misses(graph.workloads.size(), Miss::kNeverTuned);
    if (strict) HONE_RETURN_IF_ERROR(RefuseMisses(graph, misses));
    return std::make_unique<EstimatedSchedules>();
  }
  HONE_ASSIGN_OR_RETURN(RecordedSchedules schedules,
                        RecordedSchedules::Load(*records, graph, target));
  if (strict) HONE_RETURN_IF_ERROR(RefuseMisses(graph, schedules.misses()));
  return std::make_unique<RecordedSchedules>(std::move(schedules));
}

absl::StatusOr<CompileResult> WriteLibrary(const CommonOptions& options, const Network& network,
                                           const Target& target, const ScheduleSource& schedules,
                                           OutputFile& file) {
  const absl::StatusOr<CompileReport> report =
      CompileNetwork(network.graph, network.names, target, schedules, file);
  HONE_RETURN_IF_ERROR(At(options.model, report.status()));
  const int64_t library_bytes = file.size();
  HONE_RETURN_IF_ERROR(file.Commit());
  return CompileResult{
      .model = options.model,
      .output = options.output,
      .target = target,
      .calls = std::ssize(network.graph.calls),
      .from_records = std::ranges::count(report->origins, ScheduleOrigin::kRecord),
      .from_estimate = std::ranges::count(report->origins, ScheduleOrigin::kEstimate),
      .library_bytes = library_bytes,
      .weight_bytes = report->weight_bytes,
      .arena_bytes = report->arena_bytes};
}

}  // namespace hone
