#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/ranking.h"
#include "api/records.h"
#include "support/status.h"
#include "support/units.h"
#include "tools/cli/commands.h"
#include "tools/cli/db_results.h"

namespace hone::cli {
namespace {

absl::Status List(const DbCommand& command, Form form) {
  const bool is_list = command.action == DbAction::kList;
  HONE_ASSIGN_OR_RETURN(
      const std::vector<autotuner::InventoryEntry> entries,
      is_list ? api::ListRecords(command) : api::FindRecords(command, command.key));
  Description out = DescribeInventory(entries);
  if (!is_list) out.text = DescribeSchedules(entries);
  return PrintResult(form, out);
}

absl::Status Export(const DbCommand& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const int64_t records, api::ExportRecords(command));
  return PrintResult(
      form, {{{"records", records}},
             absl::StrCat("Wrote ", FormatCount(records, "record"), " to ", command.output, "\n")});
}

absl::Status Merge(const DbCommand& command, api::RecordFiles kind, Form form) {
  HONE_ASSIGN_OR_RETURN(const autotuner::MergeCounts counts,
                        api::MergeRecords(command, command.files, kind));
  return PrintResult(
      form,
      {{{"added", counts.added}, {"present", counts.present}, {"selections", counts.selections}},
       absl::StrCat("Added ", FormatCount(counts.added, "record"), " to ",
                    api::DatabasePath(command), ", and skipped ", counts.present, " that it had; ",
                    FormatCount(counts.selections, "workload"), " got a new best schedule\n")});
}

absl::Status Prune(const DbCommand& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const int64_t removed, api::PruneRecords(command, command.pruning));
  return PrintResult(form, {{{"removed", removed}},
                            absl::StrCat("Removed ", FormatCount(removed, "record"), " from ",
                                         api::DatabasePath(command), "\n")});
}

absl::Status Freeze(const DbCommand& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const api::CompileResult result, api::Freeze(command, command.strict));
  return PrintResult(form,
                     {{{"kernels", result.kernels.size()},
                       {"from_records", result.Count(api::SourceKind::kRecord)},
                       {"from_related", result.Count(api::SourceKind::kRelated)},
                       {"from_estimate", result.Count(api::SourceKind::kEstimate)}},
                      absl::StrCat("Wrote ", command.output, "\n", DescribeOrigins(result), "\n")});
}

absl::Status Rank(const DbCommand& command, Form form) {
  const bool trains = command.action == DbAction::kTrain;
  HONE_ASSIGN_OR_RETURN(const api::RankingResult result,
                        trains ? api::TrainCostModel(command) : api::EvaluateCostModel(command));
  Json json = {
      {"target", result.target}, {"records", result.records}, {"workloads", result.workloads}};
  const std::string examples =
      absl::StrCat(FormatCount(result.records, "record"), " of ",
                   FormatCount(result.workloads, "workload"), " for ", result.target);
  if (trains) {
    return PrintResult(
        form, {json, absl::StrCat("Trained the cost model on ", examples, ", and kept it in ",
                                  api::DatabasePath(command), "\n")});
  }
  std::string text =
      absl::StrFormat("%s\n  %-10s %6s %6s\n", examples, "ranking", "top-1", "top-5");
  for (const auto& [name, mean] : result.scores) {
    json["rankings"][name] = {{"top1", mean.top1}, {"top5", mean.top5}};
    absl::StrAppendFormat(&text, "  %-10s %6.3f %6.3f\n", name, mean.top1, mean.top5);
  }
  text +=
      "A score is the fastest schedule's time over that of the ranking's first, or best of five.\n";
  if (result.workloads > 1)
    text += "'trained' is what 'hone db train' gives on workloads that it has not seen.\n";
  return PrintResult(form, {json, text});
}

}  // namespace

absl::Status Execute(const DbCommand& command, Form form) {
  switch (command.action) {
    case DbAction::kList:
    case DbAction::kShow:
      return List(command, form);
    case DbAction::kExport:
      return Export(command, form);
    case DbAction::kMerge:
      return Merge(command, api::RecordFiles::kDatabases, form);
    case DbAction::kImport:
      return Merge(command, api::RecordFiles::kExports, form);
    case DbAction::kPrune:
      return Prune(command, form);
    case DbAction::kTrain:
    case DbAction::kEvaluate:
      return Rank(command, form);
    case DbAction::kFreeze:
      break;
  }
  return Freeze(command, form);
}

}  // namespace hone::cli
