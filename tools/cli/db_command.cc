// `hone db`: looking into a database, and moving records between files.
#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "autotuner/database/archive.h"
#include "autotuner/database/frozen.h"
#include "autotuner/database/inventory.h"
#include "autotuner/database/json_lines.h"
#include "autotuner/database/schema.h"
#include "compiler/driver/parallel.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/db_ranker.h"
#include "tools/cli/db_results.h"
#include "tools/cli/library.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/units.h"

namespace hone {
namespace {

absl::Status List(const DbCommand& command) {
  HONE_ASSIGN_OR_RETURN(SqlConnection sql, ConnectToRead(command));
  HONE_ASSIGN_OR_RETURN(const std::vector<InventoryEntry> entries, TakeInventory(sql));
  return PrintResult(command.json ? InventoryJson(entries) : InventoryTable(entries));
}

absl::Status Show(const DbCommand& command) {
  HONE_ASSIGN_OR_RETURN(SqlConnection sql, ConnectToRead(command));
  HONE_ASSIGN_OR_RETURN(const std::vector<InventoryEntry> entries,
                        TakeInventory(sql, absl::AsciiStrToLower(command.key)));
  if (entries.empty()) {
    return InvalidError("no workload's key starts with '", command.key, "'; see 'hone db list'");
  }
  if (std::ranges::count(entries, entries[0].workload, &InventoryEntry::workload) !=
      std::ssize(entries)) {
    return InvalidError("several workloads' keys start with '", command.key, "'; give more of it");
  }
  return PrintResult(command.json ? InventoryJson(entries) : DescribeSchedules(entries));
}

absl::Status Export(const DbCommand& command) {
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(SqlConnection sql, ConnectToRead(command));
  int64_t records = 0;
  const auto source = [&](ItemSink sink) {
    return ReadItems(sql, [&](const ArchiveItem& item) {
      records += std::holds_alternative<RecordItem>(item) ? 1 : 0;
      return sink(item);
    });
  };
  HONE_RETURN_IF_ERROR(WriteJsonLines(source, *file));
  HONE_RETURN_IF_ERROR(file->Commit());
  return PrintResult(command.json ? CountsJson({{"records", records}})
                                  : absl::StrCat("Wrote ", FormatCount(records, "record"), " to ",
                                                 command.output, "\n"));
}

absl::Status ReadSources(const DbCommand& command, ItemSink sink) {
  for (const std::string& path : command.files) {
    if (command.action == DbAction::kImport) {
      HONE_RETURN_IF_ERROR(ReadJsonLines(path, sink));
      continue;
    }
    absl::StatusOr<SqlConnection> sql = ConnectToDatabase(path, DatabaseAccess::kRead);
    if (absl::IsInvalidArgument(sql.status())) {
      return InvalidError(path, ": not a hone database; for an export, use 'hone db import'");
    }
    HONE_RETURN_IF_ERROR(sql.status());
    HONE_RETURN_IF_ERROR(ReadItems(*sql, sink));
  }
  return absl::OkStatus();
}

absl::Status Merge(const DbCommand& command) {
  // The sources go through a private database first. A bad one then creates no file, and tuners
  // that share the real one wait only for the copy.
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  HONE_ASSIGN_OR_RETURN(SqlConnection staged,
                        ConnectToDatabase(folder.path() + "/staged.db", DatabaseAccess::kWrite));
  HONE_RETURN_IF_ERROR(
      MergeItems(staged, [&](ItemSink sink) { return ReadSources(command, sink); }).status());

  HONE_ASSIGN_OR_RETURN(const std::string path, WritableDatabasePath(command));
  HONE_ASSIGN_OR_RETURN(SqlConnection sql, ConnectToDatabase(path, DatabaseAccess::kWrite));
  HONE_ASSIGN_OR_RETURN(const MergeCounts counts,
                        MergeItems(sql, [&](ItemSink sink) { return ReadItems(staged, sink); }));
  if (command.json) {
    return PrintResult(CountsJson(
        {{"added", counts.added}, {"present", counts.present}, {"selections", counts.selections}}));
  }
  return PrintResult(absl::StrCat(
      "Added ", FormatCount(counts.added, "record"), " to ", path, ", and skipped ", counts.present,
      " that it had; ", FormatCount(counts.selections, "workload"), " got a new best schedule\n"));
}

absl::Status PruneRecords(const DbCommand& command) {
  const std::string path = DatabasePath(command);
  HONE_RETURN_IF_ERROR(ConnectToDatabase(path, DatabaseAccess::kRead).status());  // It must exist.
  HONE_ASSIGN_OR_RETURN(SqlConnection sql, ConnectToDatabase(path, DatabaseAccess::kWrite));
  PruneOptions options{.drop_outdated = command.outdated};
  if (command.keep) options.fastest_kept = *command.keep;
  HONE_ASSIGN_OR_RETURN(const int64_t removed, Prune(sql, options));
  return PrintResult(command.json ? CountsJson({{"removed", removed}})
                                  : absl::StrCat("Removed ", FormatCount(removed, "record"),
                                                 " from ", path, "\n"));
}

absl::Status Freeze(const DbCommand& command) {
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(command, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(const TargetRecords records, OpenRecords(command));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  const KernelGraph& graph = network.graph;
  HONE_ASSIGN_OR_RETURN(const NetworkSchedules schedules,
                        FindSchedules(*records.database, graph, records.target, command.strict));
  CompileResult result{.model = command.model, .output = command.output, .target = records.target};
  result.kernels = DescribeSources(graph, schedules.source);
  result.cost_model = schedules.cost_model;
  std::vector<FrozenSchedule> frozen(graph.workloads.size());
  HONE_RETURN_IF_ERROR(ParallelFor(frozen.size(), [&](size_t i) -> absl::Status {
    HONE_ASSIGN_OR_RETURN(ChosenSchedule chosen,
                          schedules.source.Choose(graph.workloads[i], records.target));
    frozen[i] = {result.kernels[i].workload, result.kernels[i].description,
                 std::move(chosen.trace)};
    return absl::OkStatus();
  }));
  HONE_RETURN_IF_ERROR(file->Append(PrintFrozen(records.target, std::move(frozen))));
  HONE_RETURN_IF_ERROR(file->Commit());
  if (command.json) {
    return PrintResult(CountsJson({{"kernels", std::ssize(result.kernels)},
                                   {"from_records", result.Count(SourceKind::kRecord)},
                                   {"from_related", result.Count(SourceKind::kRelated)},
                                   {"from_estimate", result.Count(SourceKind::kEstimate)}}));
  }
  return PrintResult(absl::StrCat("Wrote ", command.output, "\n", DescribeOrigins(result), "\n"));
}

}  // namespace

absl::Status Execute(const DbCommand& command) {
  switch (command.action) {
    case DbAction::kList:
      return List(command);
    case DbAction::kShow:
      return Show(command);
    case DbAction::kExport:
      return Export(command);
    case DbAction::kMerge:
    case DbAction::kImport:
      return Merge(command);
    case DbAction::kPrune:
      return PruneRecords(command);
    case DbAction::kTrain:
      return TrainCostModel(command);
    case DbAction::kEvaluate:
      return EvaluateCostModel(command);
    case DbAction::kFreeze:
      break;
  }
  return Freeze(command);
}

}  // namespace hone
