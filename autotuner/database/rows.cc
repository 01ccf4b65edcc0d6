#include "autotuner/database/rows.h"

#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/codegen/cpu/emit.h"
#include "compiler/schedule/trace.h"
#include "nlohmann/json.hpp"
#include "support/status.h"

namespace hone::autotuner {
namespace {

std::string ToJson(const std::vector<double>& numbers) { return nlohmann::json(numbers).dump(); }

std::vector<double> FromJson(std::string_view array) {
  std::vector<double> numbers;
  for (const auto& item : nlohmann::json::parse(array, nullptr, /*allow_exceptions=*/false)) {
    if (item.is_number()) numbers.push_back(item);
  }
  return numbers;
}

absl::StatusOr<int64_t> RunOnPlatform(SqlConnection& sql, std::string_view statement,
                                      const Platform& p) {
  return sql.RunForInt(
      statement, {p.kind, p.model, p.features, p.threads, p.codegen_version, p.trace_version});
}

}  // namespace

bool Platform::IsCurrent() const {
  return codegen_version == codegen::kCodegenVersion && trace_version == schedule::kTraceVersion;
}

Platform PlatformOf(const Target& target) {
  return {.kind = NamesGpu(target.cpu) ? "gpu" : "cpu",
          .model = target.cpu,
          .features = absl::StrJoin(target.features, ","),
          .threads = target.threads,
          .codegen_version = codegen::kCodegenVersion,
          .trace_version = schedule::kTraceVersion};
}

Platform ReadPlatform(const SqlRow& row, int first) {
  return {row.Text(first),    row.Text(first + 1), row.Text(first + 2),
          row.Int(first + 3), row.Int(first + 4),  row.Int(first + 5)};
}

Record ReadRecord(const SqlRow& row, int first) {
  return {.id = row.Int(first),
          .trace = row.Text(first + 1),
          .outcome = ParseOutcome(row.Text(first + 2)).value_or(Outcome::kGuessed),
          .detail = row.Text(first + 3),
          .seconds = FromJson(row.Text(first + 4)),
          .incumbent_seconds = FromJson(row.Text(first + 5)),
          .incumbent = row.IsNull(first + 6) ? std::nullopt : std::optional(row.Int(first + 6)),
          .relative_time = row.Float(first + 7),
          .date = row.Text(first + 8)};
}

absl::StatusOr<std::vector<Record>> ReadRecords(SqlConnection& sql, std::string_view workload,
                                                int64_t platform, const RecordRange& range) {
  std::vector<Record> records;
  HONE_RETURN_IF_ERROR(sql.Run(
      absl::StrCat(
          "SELECT ", kRecordColumns,
          " FROM records WHERE workload = ?1 AND platform = ?2 AND id >= ?3 ORDER BY id LIMIT ?4"),
      {workload, platform, range.first_id, range.most},
      [&](const SqlRow& row) { records.push_back(ReadRecord(row)); }));
  return records;
}

absl::StatusOr<int64_t> FindPlatform(SqlConnection& sql, const Platform& platform) {
  return RunOnPlatform(sql,
                       absl::StrCat("SELECT id FROM platforms WHERE (", kPlatformColumns,
                                    ") = (?1, ?2, ?3, ?4, ?5, ?6)"),
                       platform);
}

absl::StatusOr<int64_t> FindOrAddPlatform(SqlConnection& sql, const Platform& platform) {
  HONE_ASSIGN_OR_RETURN(const int64_t found, FindPlatform(sql, platform));
  if (found != 0) return found;
  return RunOnPlatform(
      sql, "INSERT INTO platforms VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6) RETURNING id", platform);
}

absl::StatusOr<int64_t> InsertRecord(SqlConnection& sql, std::string_view workload,
                                     int64_t platform, const Record& record) {
  return sql.RunForInt(
      "INSERT INTO records (workload, platform, trace, outcome, detail, seconds, "
      "incumbent_seconds, incumbent, relative_time, date) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, "
      "?9, iif(?10 = '', strftime('%Y-%m-%dT%H:%M:%fZ'), ?10)) RETURNING id",
      {workload, platform, record.trace, OutcomeName(record.outcome), record.detail,
       ToJson(record.seconds), ToJson(record.incumbent_seconds),
       record.incumbent ? SqlValue(*record.incumbent) : SqlValue(), record.relative_time,
       record.date});
}

}  // namespace hone::autotuner
