#include "api/records.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "autotuner/database/archive.h"
#include "autotuner/database/frozen.h"
#include "autotuner/database/inventory.h"
#include "autotuner/database/json_lines.h"
#include "autotuner/database/schema.h"
#include "compiler/driver/parallel.h"
#include "support/status.h"
#include "support/temporary_folder.h"

namespace hone::api {
namespace {

absl::Status ReadSources(std::span<const std::string> files, RecordFiles kind,
                         autotuner::ItemSink sink) {
  for (const std::string& path : files) {
    if (kind == RecordFiles::kExports) {
      HONE_RETURN_IF_ERROR(autotuner::ReadJsonLines(path, sink));
      continue;
    }
    absl::StatusOr<autotuner::SqlConnection> sql =
        autotuner::ConnectToDatabase(path, autotuner::DatabaseAccess::kRead);
    if (absl::IsInvalidArgument(sql.status())) {
      return InvalidError(path, ": not a hone database; for an export, use 'hone db import'");
    }
    HONE_RETURN_IF_ERROR(sql.status());
    HONE_RETURN_IF_ERROR(ReadItems(*sql, sink));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<autotuner::InventoryEntry>> ListRecords(const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql, ConnectToRead(options));
  return autotuner::TakeInventory(sql);
}

absl::StatusOr<std::vector<autotuner::InventoryEntry>> FindRecords(const CommonOptions& options,
                                                                   const std::string& key) {
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql, ConnectToRead(options));
  HONE_ASSIGN_OR_RETURN(std::vector<autotuner::InventoryEntry> entries,
                        autotuner::TakeInventory(sql, absl::AsciiStrToLower(key)));
  if (entries.empty()) {
    return InvalidError("no workload's key starts with '", key, "'; see 'hone db list'");
  }
  if (std::ranges::count(entries, entries[0].workload, &autotuner::InventoryEntry::workload) !=
      std::ssize(entries)) {
    return InvalidError("several workloads' keys start with '", key, "'; give more of it");
  }
  return entries;
}

absl::StatusOr<int64_t> ExportRecords(const CommonOptions& options) {
  if (options.output.empty()) return InvalidError("name the file to write with -o");
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(options, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql, ConnectToRead(options));
  int64_t records = 0;
  const auto source = [&](autotuner::ItemSink sink) {
    return ReadItems(sql, [&](const autotuner::ArchiveItem& item) {
      records += std::holds_alternative<autotuner::RecordItem>(item) ? 1 : 0;
      return sink(item);
    });
  };
  HONE_RETURN_IF_ERROR(autotuner::WriteJsonLines(source, *file));
  HONE_RETURN_IF_ERROR(file->Commit());
  return records;
}

absl::StatusOr<autotuner::MergeCounts> MergeRecords(const CommonOptions& options,
                                                    std::span<const std::string> files,
                                                    RecordFiles kind) {
  // The sources go through a private database first. A bad one then creates no file, and tuners
  // that share the real one wait only for the copy.
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection staged,
                        autotuner::ConnectToDatabase(folder.path() + "/staged.db",
                                                     autotuner::DatabaseAccess::kWrite));
  HONE_RETURN_IF_ERROR(autotuner::MergeItems(staged, [&](autotuner::ItemSink sink) {
                         return ReadSources(files, kind, sink);
                       }).status());

  HONE_ASSIGN_OR_RETURN(const std::string path, WritableDatabasePath(options));
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql,
                        autotuner::ConnectToDatabase(path, autotuner::DatabaseAccess::kWrite));
  return autotuner::MergeItems(sql,
                               [&](autotuner::ItemSink sink) { return ReadItems(staged, sink); });
}

absl::StatusOr<int64_t> PruneRecords(const CommonOptions& options,
                                     const autotuner::PruneOptions& pruning) {
  const std::string path = DatabasePath(options);
  HONE_RETURN_IF_ERROR(autotuner::ConnectToDatabase(path, autotuner::DatabaseAccess::kRead)
                           .status());  // It must exist.
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql,
                        autotuner::ConnectToDatabase(path, autotuner::DatabaseAccess::kWrite));
  return autotuner::Prune(sql, pruning);
}

absl::StatusOr<CompileResult> Freeze(const CommonOptions& options, bool strict) {
  if (options.output.empty()) return InvalidError("name the file to write with -o");
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(options, /*executable=*/false));
  HONE_ASSIGN_OR_RETURN(const TargetRecords records, OpenRecords(options));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(options));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, BuildNetwork(options, std::move(module)));
  const passes::KernelGraph& graph = network.graph;
  HONE_ASSIGN_OR_RETURN(const NetworkSchedules schedules,
                        FindSchedules(options, *records.database, graph, records.target, strict));
  CompileResult result{.model = options.model, .output = options.output, .target = records.target};
  result.kernels = DescribeSources(graph, schedules.source);
  result.cost_model = schedules.cost_model;
  std::vector<autotuner::FrozenSchedule> frozen(graph.workloads.size());
  HONE_RETURN_IF_ERROR(driver::ParallelFor(frozen.size(), [&](size_t i) -> absl::Status {
    HONE_ASSIGN_OR_RETURN(driver::ChosenSchedule chosen,
                          schedules.source.Choose(graph.workloads[i], records.target));
    frozen[i] = {result.kernels[i].workload, result.kernels[i].description,
                 std::move(chosen.trace)};
    return absl::OkStatus();
  }));
  HONE_RETURN_IF_ERROR(file->Append(autotuner::PrintFrozen(records.target, std::move(frozen))));
  HONE_RETURN_IF_ERROR(file->Commit());
  return result;
}

}  // namespace hone::api
