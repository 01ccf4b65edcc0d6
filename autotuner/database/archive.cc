#include "autotuner/database/archive.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// Equal for copies of one trial, whatever their ids.
std::string Fingerprint(const Record& record) {
  return Sha256(absl::StrCat(record.date, "\n", OutcomeName(record.outcome), "\n",
                             absl::StrJoin(record.seconds, ","), "\n", record.trace));
}

// Over all the races that the record ran in. Infinite if there were none.
double MedianSeconds(int64_t id, const std::vector<Record>& records) {
  std::vector<double> all;
  for (const Record& record : records) {
    if (record.id == id) all.insert(all.end(), record.seconds.begin(), record.seconds.end());
    if (record.incumbent == id)
      all.insert(all.end(), record.incumbent_seconds.begin(), record.incumbent_seconds.end());
  }
  std::ranges::sort(all);
  return all.empty() ? std::numeric_limits<double>::infinity() : all[all.size() / 2];
}

bool IsBetter(const SelectionItem& a, const SelectionItem& b, const std::vector<Record>& records) {
  const auto record = [&](int64_t id) -> const Record& {
    return *std::ranges::find(records, id, &Record::id);
  };
  // Ratios cancel the machine's drift, but compare only if they are to the same schedule.
  const bool same_guess = record(a.first_guess).trace == record(b.first_guess).trace;
  const auto rank = [&](const Record& best) {
    const bool is_wrong = std::ranges::any_of(records, [&](const Record& other) {
      return other.outcome == Outcome::kWrongAnswer && other.trace == best.trace;
    });
    return std::pair(is_wrong, same_guess ? best.relative_time : MedianSeconds(best.id, records));
  };
  return rank(record(a.best)) < rank(record(b.best));
}

class Merger {
 public:
  explicit Merger(SqlConnection& sql) : sql_(sql) {}

  const MergeCounts& counts() const { return counts_; }

  absl::Status operator()(const StartItem& /*item*/) {
    places_.clear();
    return absl::OkStatus();
  }

  absl::Status operator()(const WorkloadItem& item) {
    return sql_.Run("INSERT OR IGNORE INTO workloads VALUES (?1, ?2)", {item.key, item.definition});
  }

  absl::Status operator()(const RecordItem& item) {
    HONE_ASSIGN_OR_RETURN(History* const history, FindHistory(item));
    Record record = item.record;
    int64_t& id = history->ids[Fingerprint(record)];
    ++(id == 0 ? counts_.added : counts_.present);
    if (id == 0) {
      // People filter exports, and a timing is of use even without its rival.
      const auto incumbent = places_.find(record.incumbent.value_or(0));
      const bool is_known = record.incumbent && incumbent != places_.end();
      record.incumbent = is_known ? std::optional(incumbent->second.id) : std::nullopt;
      HONE_ASSIGN_OR_RETURN(id, InsertRecord(sql_, item.workload, history->platform, record));
    }
    places_[record.id] = {history, id, IsFailure(record.outcome)};
    return absl::OkStatus();
  }

  absl::Status operator()(const SelectionItem& item) {
    const auto guess = places_.find(item.first_guess);
    const auto best = places_.find(item.best);
    if (guess == places_.end() || best == places_.end() ||
        guess->second.history != best->second.history) {
      return InvalidError("the selection needs records ", item.first_guess, " and ", item.best,
                          " before it, of one workload and platform");
    }
    if (guess->second.failed || best->second.failed)
      return InvalidError("the selection names a failed trial");
    const History& history = *best->second.history;
    const SelectionItem offered{guess->second.id, best->second.id};
    std::optional<SelectionItem> present;
    HONE_RETURN_IF_ERROR(
        sql_.Run("SELECT first_guess, best FROM selections WHERE workload = ?1 AND platform = ?2",
                 {history.workload, history.platform},
                 [&](const SqlRow& row) { present = {row.Int(0), row.Int(1)}; }));
    if (present) {
      if (present->best == offered.best) return absl::OkStatus();
      HONE_ASSIGN_OR_RETURN(const std::vector<Record> records,
                            ReadRecords(sql_, history.workload, history.platform));
      if (!IsBetter(offered, *present, records)) return absl::OkStatus();
    }
    ++counts_.selections;
    return sql_.Run("INSERT OR REPLACE INTO selections VALUES (?1, ?2, ?3, ?4)",
                    {history.workload, history.platform, offered.first_guess, offered.best});
  }

  absl::Status operator()(const VerdictItem& item) {
    HONE_ASSIGN_OR_RETURN(const int64_t platform, FindOrAddPlatform(sql_, item.platform));
    return sql_.Run(
        "INSERT INTO verdicts VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET "
        "untuned_seconds = ?3, tuned_seconds = ?4, use_tuned = ?5, date = ?6 WHERE ?6 > date",
        {item.network, platform, item.verdict.untuned_seconds, item.verdict.tuned_seconds,
         int64_t{item.verdict.use_tuned ? 1 : 0}, item.date});
  }

 private:
  // The records of one workload on one platform.
  struct History {
    std::string workload;
    int64_t platform = 0;
    absl::flat_hash_map<std::string, int64_t> ids;  // By fingerprint.
  };
  struct Place {
    const History* history = nullptr;
    int64_t id = 0;
    bool failed = false;
  };

  absl::StatusOr<History*> FindHistory(const RecordItem& item) {
    const auto [entry, is_new] = histories_.try_emplace({item.workload, item.platform});
    History& history = entry->second;
    if (!is_new) return &history;
    HONE_ASSIGN_OR_RETURN(
        const int64_t is_defined,
        sql_.RunForInt("SELECT 1 FROM workloads WHERE key = ?1", {item.workload}));
    if (is_defined == 0) return InvalidError("the record's workload must come before it");
    history.workload = item.workload;
    HONE_ASSIGN_OR_RETURN(history.platform, FindOrAddPlatform(sql_, item.platform));
    HONE_ASSIGN_OR_RETURN(const std::vector<Record> records,
                          ReadRecords(sql_, history.workload, history.platform));
    for (const Record& record : records) history.ids[Fingerprint(record)] = record.id;
    return &history;
  }

  SqlConnection& sql_;
  std::map<std::pair<std::string, Platform>, History> histories_;
  absl::flat_hash_map<int64_t, Place> places_;  // By the stream's id.
  MergeCounts counts_;
};

}  // namespace

absl::Status ReadItems(SqlConnection& sql, ItemSink sink) {
  HONE_RETURN_IF_ERROR(sql.RunScript("BEGIN"));
  const absl::Cleanup end = [&] { sql.RunScript("ROLLBACK").IgnoreError(); };
  const auto read = [&](const std::string& query, auto make_item) {
    absl::Status status;
    status.Update(sql.Run(query, {}, [&](const SqlRow& row) {
      if (status.ok()) status = sink(make_item(row));
    }));
    return status;
  };
  HONE_RETURN_IF_ERROR(sink(StartItem{}));
  constexpr int kRest = 1 + kPlatformColumnCount;
  HONE_RETURN_IF_ERROR(
      read("SELECT key, definition FROM workloads ORDER BY key",
           [](const SqlRow& row) { return WorkloadItem{row.Text(0), row.Text(1)}; }));
  HONE_RETURN_IF_ERROR(read(
      absl::StrCat("SELECT workload, ", kPlatformColumns, ", ", kRecordColumns,
                   " FROM records JOIN platforms ON platforms.id = platform ORDER BY records.id"),
      [](const SqlRow& row) {
        return RecordItem{row.Text(0), ReadPlatform(row, 1), ReadRecord(row, kRest)};
      }));
  HONE_RETURN_IF_ERROR(
      read("SELECT first_guess, best FROM selections ORDER BY first_guess",
           [](const SqlRow& row) { return SelectionItem{row.Int(0), row.Int(1)}; }));
  return read(absl::StrCat("SELECT network, ", kPlatformColumns,
                           ", untuned_seconds, tuned_seconds, use_tuned, date FROM verdicts "
                           "JOIN platforms ON id = platform ORDER BY date, network"),
              [](const SqlRow& row) {
                return VerdictItem{
                    row.Text(0),
                    ReadPlatform(row, 1),
                    {row.Float(kRest), row.Float(kRest + 1), row.Int(kRest + 2) != 0},
                    row.Text(kRest + 3)};
              });
}

absl::StatusOr<MergeCounts> MergeItems(SqlConnection& sql, ItemSource source) {
  Merger merger(sql);
  HONE_RETURN_IF_ERROR(sql.Transact(
      [&] { return source([&](const ArchiveItem& item) { return std::visit(merger, item); }); }));
  return merger.counts();
}

}  // namespace hone::autotuner
