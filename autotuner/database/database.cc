#include "autotuner/database/database.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "autotuner/database/record.h"
#include "autotuner/database/schema.h"
#include "autotuner/database/sqlite.h"
#include "compiler/codegen/emit.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr std::string_view kDeviceKind = "cpu";

std::string FeaturesOf(const Target& target) { return absl::StrJoin(target.features, ","); }

std::string ToJson(const std::vector<double>& numbers) {
  return absl::StrCat("[", absl::StrJoin(numbers, ","), "]");
}

std::vector<double> FromJson(std::string_view array) {
  std::vector<double> numbers;
  for (const std::string_view item : absl::StrSplit(array, absl::ByAnyChar("[,]"))) {
    if (double number = 0; absl::SimpleAtod(item, &number)) numbers.push_back(number);
  }
  return numbers;
}

constexpr std::string_view kSelectRecord =
    "SELECT id, trace, outcome, detail, seconds, incumbent_seconds, incumbent, relative_time "
    "FROM records ";

Record RecordOf(const SqlRow& row) {
  return {.id = row.Int(0),
          .trace = row.Text(1),
          .outcome = ParseOutcome(row.Text(2)).value_or(Outcome::kGuessed),
          .detail = row.Text(3),
          .seconds = FromJson(row.Text(4)),
          .incumbent_seconds = FromJson(row.Text(5)),
          .incumbent = row.IsNull(6) ? std::nullopt : std::optional(row.Int(6)),
          .relative_time = row.Float(7)};
}

class SqliteDatabase final : public Database {
 public:
  explicit SqliteDatabase(SqlConnection sql) : sql_(std::move(sql)) {}

  absl::Status AddWorkload(std::string_view workload, std::string_view definition) override {
    return sql_.Run("INSERT OR IGNORE INTO workloads VALUES (?1, ?2)", {workload, definition});
  }

  absl::StatusOr<int64_t> AddRecord(std::string_view workload, const Target& target,
                                    const Record& record, Role role) override {
    int64_t id = 0;
    HONE_RETURN_IF_ERROR(sql_.Transact([&]() -> absl::Status {
      HONE_ASSIGN_OR_RETURN(const int64_t platform, AddPlatform(target));
      HONE_ASSIGN_OR_RETURN(
          id,
          sql_.RunForInt(
              "INSERT INTO records (workload, platform, trace, outcome, detail, seconds, "
              "incumbent_seconds, incumbent, relative_time) "
              "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) RETURNING id",
              {workload, platform, record.trace, OutcomeName(record.outcome), record.detail,
               ToJson(record.seconds), ToJson(record.incumbent_seconds),
               record.incumbent ? SqlValue(*record.incumbent) : SqlValue(), record.relative_time}));
      if (role == Role::kTrial) return absl::OkStatus();
      return sql_.Run(role == Role::kFirstGuess
                          ? "INSERT OR REPLACE INTO selections VALUES (?1, ?2, ?3, ?3)"
                          : "UPDATE selections SET best = ?3 WHERE workload = ?1 AND platform = ?2",
                      {workload, platform, id});
    }));
    return id;
  }

  absl::StatusOr<std::vector<Record>> Records(std::string_view workload,
                                              const Target& target) override {
    HONE_ASSIGN_OR_RETURN(const int64_t platform, FindPlatform(target));
    std::vector<Record> records;
    HONE_RETURN_IF_ERROR(sql_.Run(
        absl::StrCat(kSelectRecord, "WHERE workload = ?1 AND platform = ?2 ORDER BY id"),
        {workload, platform}, [&](const SqlRow& row) { records.push_back(RecordOf(row)); }));
    return records;
  }

  absl::StatusOr<std::optional<Selection>> FindSelection(std::string_view workload,
                                                         const Target& target) override {
    HONE_ASSIGN_OR_RETURN(const int64_t platform, FindPlatform(target));
    std::optional<Selection> selection;
    HONE_RETURN_IF_ERROR(sql_.Run(
        absl::StrCat(kSelectRecord,
                     "JOIN selections ON id IN (first_guess, best) WHERE selections.workload = ?1 "
                     "AND selections.platform = ?2 ORDER BY id = best"),
        {workload, platform}, [&](const SqlRow& row) {
          // One row if the first guess is the best, else that and then the best.
          if (!selection) selection.emplace().first_guess = RecordOf(row);
          selection->best = RecordOf(row);
        }));
    return selection;
  }

  absl::StatusOr<Miss> ExplainMiss(std::string_view workload, const Target& target) override {
    Miss nearest = Miss::kNeverTuned;
    HONE_RETURN_IF_ERROR(
        sql_.Run("SELECT kind = ?2 AND model = ?3 AND features = ?4, threads = ?5 "
                 "FROM selections JOIN platforms ON id = platform WHERE workload = ?1",
                 {workload, kDeviceKind, target.cpu, FeaturesOf(target), int64_t{target.threads}},
                 [&](const SqlRow& row) {
                   Miss miss = Miss::kOtherTarget;
                   if (row.Int(0) != 0)
                     miss = row.Int(1) != 0 ? Miss::kOtherVersion : Miss::kOtherThreads;
                   nearest = std::min(nearest, miss);
                 }));
    return nearest;
  }

  absl::Status SetVerdict(std::string_view network, const Target& target,
                          const Verdict& verdict) override {
    return sql_.Transact([&]() -> absl::Status {
      HONE_ASSIGN_OR_RETURN(const int64_t platform, AddPlatform(target));
      return sql_.Run(
          "INSERT OR REPLACE INTO verdicts (network, platform, untuned_seconds, tuned_seconds, "
          "use_tuned) VALUES (?1, ?2, ?3, ?4, ?5)",
          {network, platform, verdict.untuned_seconds, verdict.tuned_seconds,
           int64_t{verdict.use_tuned ? 1 : 0}});
    });
  }

  absl::StatusOr<std::optional<Verdict>> FindVerdict(std::string_view network,
                                                     const Target& target) override {
    HONE_ASSIGN_OR_RETURN(const int64_t platform, FindPlatform(target));
    std::optional<Verdict> verdict;
    HONE_RETURN_IF_ERROR(
        sql_.Run("SELECT untuned_seconds, tuned_seconds, use_tuned FROM verdicts "
                 "WHERE network = ?1 AND platform = ?2",
                 {network, platform}, [&](const SqlRow& row) {
                   verdict = {.untuned_seconds = row.Float(0),
                              .tuned_seconds = row.Float(1),
                              .use_tuned = row.Int(2) != 0};
                 }));
    return verdict;
  }

 private:
  absl::StatusOr<int64_t> RunOnPlatform(std::string_view sql, const Target& target) {
    return sql_.RunForInt(sql,
                          {kDeviceKind, target.cpu, FeaturesOf(target), int64_t{target.threads},
                           int64_t{kCodegenVersion}, int64_t{kTraceVersion}});
  }

  // 0, which no row has, if there is none.
  absl::StatusOr<int64_t> FindPlatform(const Target& target) {
    return RunOnPlatform(
        "SELECT id FROM platforms WHERE (kind, model, features, threads, codegen_version, "
        "trace_version) = (?1, ?2, ?3, ?4, ?5, ?6)",
        target);
  }

  absl::StatusOr<int64_t> AddPlatform(const Target& target) {
    HONE_ASSIGN_OR_RETURN(const int64_t found, FindPlatform(target));
    if (found != 0) return found;
    return RunOnPlatform("INSERT INTO platforms VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6) RETURNING id",
                         target);
  }

  SqlConnection sql_;
};

}  // namespace

std::string_view Describe(Miss miss) {
  switch (miss) {
    case Miss::kStale:
      return "tuned, but the record no longer replays";
    case Miss::kOtherVersion:
      return "tuned by another version of hone";
    case Miss::kOtherThreads:
      return "tuned for another number of threads";
    case Miss::kOtherTarget:
      return "tuned for another target";
    case Miss::kNeverTuned:
      break;
  }
  return "never tuned";
}

absl::StatusOr<std::unique_ptr<Database>> OpenDatabase(const std::string& path,
                                                       DatabaseAccess access) {
  HONE_ASSIGN_OR_RETURN(SqlConnection connection, ConnectToDatabase(path, access));
  return std::make_unique<SqliteDatabase>(std::move(connection));
}

}  // namespace hone
