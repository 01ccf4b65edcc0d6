#include "autotuner/database/inventory.h"

#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/schedule/trace.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// Another version's schedules serve until this one has tuned the same thing, so those stay.
absl::Status DropOutdated(SqlConnection& sql) {
  std::vector<std::pair<int64_t, Platform>> outdated;
  HONE_RETURN_IF_ERROR(sql.Run(
      absl::StrCat("SELECT id, ", kPlatformColumns, " FROM platforms"), {}, [&](const SqlRow& row) {
        if (Platform platform = ReadPlatform(row, 1); !platform.IsCurrent())
          outdated.emplace_back(row.Int(0), std::move(platform));
      }));
  for (auto& [id, platform] : outdated) {
    platform.codegen_version = PlatformOf(Target()).codegen_version;
    const int64_t is_unreadable = platform.IsCurrent() ? 0 : 1;
    HONE_ASSIGN_OR_RETURN(const int64_t successor, FindPlatform(sql, platform));
    for (const auto& [table, key, kept_in] : {std::tuple{"records", "workload", "selections"},
                                              {"selections", "workload", "selections"},
                                              {"verdicts", "network", "verdicts"}}) {
      HONE_RETURN_IF_ERROR(
          sql.Run(absl::Substitute("DELETE FROM $0 WHERE platform = ?1 AND (?2 OR $1 IN "
                                   "(SELECT $1 FROM $2 WHERE platform = ?3))",
                                   table, key, kept_in),
                  {id, is_unreadable, successor}));
    }
  }
  return sql.RunScript(
      "DELETE FROM platforms WHERE id NOT IN (SELECT platform FROM records UNION SELECT platform "
      "FROM verdicts);"
      "DELETE FROM workloads WHERE key NOT IN (SELECT workload FROM records)");
}

absl::Status DropSlowest(SqlConnection& sql, int64_t kept) {
  // A failure's relative time is 0.
  return sql.Run(
      "DELETE FROM records WHERE id IN ("
      "  SELECT id FROM (SELECT id, relative_time, row_number() OVER (PARTITION BY workload, "
      "    platform ORDER BY relative_time = 0, relative_time, id) AS place FROM records)"
      "  WHERE place > ?1 OR relative_time = 0"
      "  EXCEPT SELECT incumbent FROM records"
      "  EXCEPT SELECT first_guess FROM selections EXCEPT SELECT best FROM selections"
      // `compile` must go on knowing which schedules have failed.
      "  EXCEPT SELECT id FROM records WHERE outcome IN ('wrong_answer', 'crash'))",
      {kept});
}

}  // namespace

bool InventoryEntry::IsOutdated() const {
  return !platform.IsCurrent() || !schedule::ParseTrace(selection.best.trace).ok();
}

absl::StatusOr<std::vector<InventoryEntry>> TakeInventory(SqlConnection& sql,
                                                          std::string_view prefix) {
  constexpr std::string_view kHistory =
      "FROM records WHERE records.workload = key AND records.platform = platforms.id";
  std::vector<InventoryEntry> entries;
  HONE_RETURN_IF_ERROR(sql.Run(
      absl::StrCat("SELECT key, definition, first_guess, best, (SELECT count(*) ", kHistory,
                   "), (SELECT count(*) ", kHistory,
                   " AND outcome NOT IN ('measured', 'guessed')), ", kPlatformColumns,
                   " FROM selections JOIN workloads ON key = workload JOIN platforms ON id = "
                   "platform WHERE substr(key, 1, length(?1)) = ?1 ORDER BY ",
                   kPlatformColumns, ", first_guess"),
      {prefix}, [&](const SqlRow& row) {
        InventoryEntry& entry = entries.emplace_back();
        entry.workload = row.Text(0);
        entry.definition = row.Text(1);
        entry.selection.first_guess.id = row.Int(2);
        entry.selection.best.id = row.Int(3);
        entry.records = row.Int(4);
        entry.failures = row.Int(5);
        entry.platform = ReadPlatform(row, 6);
      }));
  const std::string by_id = absl::StrCat("SELECT ", kRecordColumns, " FROM records WHERE id = ?1");
  for (InventoryEntry& entry : entries) {
    for (Record* record : {&entry.selection.first_guess, &entry.selection.best}) {
      HONE_RETURN_IF_ERROR(
          sql.Run(by_id, {record->id}, [&](const SqlRow& row) { *record = ReadRecord(row); }));
    }
  }
  return entries;
}

absl::StatusOr<int64_t> Prune(SqlConnection& sql, const PruneOptions& options) {
  // Nothing that is referred to goes, and checking that would scan the table for each row.
  HONE_RETURN_IF_ERROR(sql.RunScript("PRAGMA foreign_keys = OFF"));
  int64_t removed = 0;
  const absl::Status status = sql.Transact([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const int64_t before, sql.RunForInt("SELECT count(*) FROM records", {}));
    if (options.drop_outdated) HONE_RETURN_IF_ERROR(DropOutdated(sql));
    HONE_RETURN_IF_ERROR(DropSlowest(sql, options.fastest_kept));
    HONE_ASSIGN_OR_RETURN(const int64_t after, sql.RunForInt("SELECT count(*) FROM records", {}));
    removed = before - after;
    return absl::OkStatus();
  });
  HONE_RETURN_IF_ERROR(sql.RunScript("PRAGMA foreign_keys = ON"));
  HONE_RETURN_IF_ERROR(status);
  if (removed > 0) HONE_RETURN_IF_ERROR(sql.RunScript("VACUUM"));
  return removed;
}

}  // namespace hone::autotuner
