#include "tools/cli/library.h"

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "autotuner/database/frozen.h"
#include "compiler/codegen/resolve_target.h"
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

absl::StatusOr<TargetRecords> OpenRecords(const CommonOptions& options) {
  if (IsFrozenFile(options.database)) {
    HONE_ASSIGN_OR_RETURN(FrozenFile frozen, ReadFrozenFile(options.database));
    if (options.threads != 0) frozen.target.threads = options.threads;
    if (!options.target.empty()) {
      HONE_ASSIGN_OR_RETURN(frozen.target, ResolveTarget(options.target, frozen.target.threads));
    }
    return TargetRecords{std::move(frozen.target), std::move(frozen.records)};
  }
  TargetRecords records;
  HONE_ASSIGN_OR_RETURN(records.target, ResolveTarget(options.target, options.threads));
  const std::string path = DatabasePath(options);
  if (path.empty()) return records;
  absl::StatusOr<std::unique_ptr<Database>> database = OpenDatabase(path, DatabaseAccess::kRead);
  if (options.database.empty() && absl::IsNotFound(database.status())) return records;
  HONE_ASSIGN_OR_RETURN(records.database, std::move(database));
  return records;
}

absl::StatusOr<RecordedSchedules> FindSchedules(Database* records, const KernelGraph& graph,
                                                const Target& target, bool strict) {
  RecordedSchedules schedules = RecordedSchedules::None(graph);
  if (records != nullptr) {
    HONE_ASSIGN_OR_RETURN(schedules, RecordedSchedules::Load(*records, graph, target));
  }
  if (strict) HONE_RETURN_IF_ERROR(RefuseMisses(graph, schedules.misses()));
  return schedules;
}

std::vector<KernelSource> DescribeSources(const KernelGraph& graph,
                                          const RecordedSchedules& schedules) {
  std::vector<KernelSource> kernels(graph.workloads.size());
  for (const WorkloadCall& call : graph.calls) {
    KernelSource& kernel = kernels[call.workload];
    if (!kernel.name.empty()) continue;
    kernel = {KernelName(call.workload), call.description,
              WorkloadKey(graph.workloads[call.workload]), SourceKind::kRecord, ""};
    if (const std::optional<RelatedSchedule>& related = schedules.related()[call.workload]) {
      kernel.kind = SourceKind::kRelated;
      kernel.reason = absl::StrCat("tuned for ", related->cpu, " with ",
                                   FormatCount(related->threads, "thread"));
    } else if (const std::optional<Miss>& miss = schedules.misses()[call.workload]) {
      kernel.kind = SourceKind::kEstimate;
      kernel.reason = Describe(*miss);
    }
  }
  return kernels;
}

absl::StatusOr<CompileResult> WriteLibrary(const CommonOptions& options, const Network& network,
                                           const Target& target, const RecordedSchedules& schedules,
                                           OutputFile& file) {
  const absl::StatusOr<CompileReport> report =
      CompileNetwork(network.graph, network.names, target, schedules, file);
  HONE_RETURN_IF_ERROR(At(options.model, report.status()));
  const int64_t library_bytes = file.size();
  HONE_RETURN_IF_ERROR(file.Commit());
  return CompileResult{.model = options.model,
                       .output = options.output,
                       .target = target,
                       .calls = std::ssize(network.graph.calls),
                       .kernels = DescribeSources(network.graph, schedules),
                       .library_bytes = library_bytes,
                       .weight_bytes = report->weight_bytes,
                       .arena_bytes = report->arena_bytes};
}

}  // namespace hone
