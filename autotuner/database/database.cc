#include "autotuner/database/database.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "autotuner/database/record.h"
#include "autotuner/database/rows.h"
#include "autotuner/database/schema.h"
#include "autotuner/database/sqlite.h"
#include "compiler/target/target.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// The canonical form without its extents, strides and offsets. Digits in names stay.
std::string Skeleton(std::string_view definition) {
  std::string skeleton;
  for (const char c : definition) {
    const bool in_name = !skeleton.empty() && absl::ascii_isalnum(skeleton.back());
    if (!absl::ascii_isdigit(c) || in_name) skeleton += c;
  }
  return skeleton;
}

class SqliteDatabase final : public Database {
 public:
  explicit SqliteDatabase(SqlConnection sql) : sql_(std::move(sql)) {}

  absl::Status AddWorkload(std::string_view workload, std::string_view definition) override {
    skeletons_.reset();
    return sql_.Run("INSERT OR IGNORE INTO workloads VALUES (?1, ?2)", {workload, definition});
  }

  absl::StatusOr<int64_t> AddRecord(std::string_view workload, const Target& target,
                                    const Record& record, Role role) override {
    int64_t id = 0;
    HONE_RETURN_IF_ERROR(sql_.Transact([&]() -> absl::Status {
      HONE_ASSIGN_OR_RETURN(const int64_t platform, FindOrAddPlatform(sql_, PlatformOf(target)));
      HONE_ASSIGN_OR_RETURN(id, InsertRecord(sql_, workload, platform, record));
      if (role == Role::kTrial) return absl::OkStatus();
      if (role == Role::kFirstGuess) {
        return sql_.Run("INSERT OR REPLACE INTO selections VALUES (?1, ?2, ?3, ?3)",
                        {workload, platform, id});
      }
      // Another tuner may have found something better than what this one has beaten.
      return sql_.Run(
          "UPDATE selections SET best = ?3 WHERE workload = ?1 AND platform = ?2 AND (best IN "
          "(?4, first_guess) OR ?5 < (SELECT relative_time FROM records WHERE id = best))",
          {workload, platform, id, record.incumbent.value_or(0), record.relative_time});
    }));
    return id;
  }

  absl::StatusOr<std::vector<Record>> Records(std::string_view workload, const Target& target,
                                              const RecordRange& range, Vintage vintage) override {
    HONE_ASSIGN_OR_RETURN(const int64_t platform,
                          PlatformWith(kSelected, workload, target, vintage));
    return ReadRecords(sql_, workload, platform, range);
  }

  absl::StatusOr<std::optional<Selection>> FindSelection(std::string_view workload,
                                                         const Target& target,
                                                         Vintage vintage) override {
    HONE_ASSIGN_OR_RETURN(const int64_t platform,
                          PlatformWith(kSelected, workload, target, vintage));
    std::optional<Selection> selection;
    HONE_RETURN_IF_ERROR(sql_.Run(
        absl::StrCat("SELECT ", kRecordColumns,
                     " FROM records JOIN selections ON id IN (first_guess, best) WHERE "
                     "selections.workload = ?1 AND selections.platform = ?2 ORDER BY id = best"),
        {workload, platform}, [&](const SqlRow& row) {
          // One row if the first guess is the best, else that and then the best.
          if (!selection) selection.emplace().first_guess = ReadRecord(row);
          selection->best = ReadRecord(row);
        }));
    return selection;
  }

  absl::StatusOr<std::set<std::string>> FailedTraces(std::string_view workload,
                                                     const Target& target) override {
    std::set<std::string> traces;
    HONE_RETURN_IF_ERROR(sql_.Run(
        "SELECT trace FROM records WHERE workload = ?1 AND platform IN (SELECT id FROM platforms "
        "WHERE model = ?2) AND outcome IN ('wrong_answer', 'crash')",
        {workload, target.cpu}, [&](const SqlRow& row) { traces.insert(row.Text(0)); }));
    return traces;
  }

  absl::StatusOr<std::vector<Target>> TargetsTunedFor(std::string_view workload) override {
    HONE_ASSIGN_OR_RETURN(const std::vector<Platform> platforms, PlatformsTunedFor(workload));
    std::vector<Target> targets;
    for (Platform platform : platforms) {
      platform.codegen_version = PlatformOf(Target()).codegen_version;
      Target target{.cpu = platform.model,
                    .features = absl::StrSplit(platform.features, ',', absl::SkipEmpty()),
                    .threads = static_cast<int>(platform.threads)};
      if (PlatformOf(target) == platform) targets.push_back(std::move(target));
    }
    return targets;
  }

  absl::StatusOr<Miss> ExplainMiss(std::string_view workload, const Target& target,
                                   std::string_view definition) override {
    HONE_ASSIGN_OR_RETURN(const std::vector<Platform> platforms, PlatformsTunedFor(workload));
    const Platform own = PlatformOf(target);
    Miss nearest = Miss::kNeverTuned;
    for (const Platform& other : platforms) {
      Miss miss = Miss::kOtherTarget;
      if (other.kind == own.kind && other.model == own.model && other.features == own.features) {
        miss = other.threads == own.threads ? Miss::kOtherVersion : Miss::kOtherThreads;
      }
      nearest = std::min(nearest, miss);
    }
    if (nearest != Miss::kNeverTuned || definition.empty()) return nearest;
    HONE_RETURN_IF_ERROR(ReadSkeletons());
    return skeletons_->contains(Skeleton(definition)) ? Miss::kOtherShape : nearest;
  }

  absl::StatusOr<std::vector<TunedWorkload>> LatestWorkloads(const Target& target,
                                                             int64_t most) override {
    const Platform own = PlatformOf(target);
    std::vector<TunedWorkload> workloads;
    HONE_RETURN_IF_ERROR(sql_.Run(
        "SELECT key, definition, threads, trace FROM (SELECT workload AS tuned, threads, best FROM "
        "selections JOIN platforms ON id = platform WHERE (kind, model, features, "
        "trace_version) = (?1, ?2, ?3, ?4) AND threads BETWEEN 1 AND 65536 ORDER BY best DESC "
        "LIMIT ?5) JOIN workloads ON key = tuned JOIN records ON id = best ORDER BY best DESC",
        {own.kind, own.model, own.features, own.trace_version, most}, [&](const SqlRow& row) {
          workloads.push_back(
              {row.Text(0), row.Text(1), static_cast<int>(row.Int(2)), row.Text(3)});
        }));
    return workloads;
  }

  absl::Status SetLayer(const Target& target, const StoredLayer& layer) override {
    const Platform own = PlatformOf(target);
    return sql_.Transact([&]() -> absl::Status {
      HONE_RETURN_IF_ERROR(CreateLayersTable(sql_));
      return sql_.Run("INSERT OR REPLACE INTO layers VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                      {own.kind, own.model, own.features, layer.trees, layer.seal, layer.records});
    });
  }

  absl::StatusOr<std::optional<StoredLayer>> FindLayer(const Target& target) override {
    const Platform own = PlatformOf(target);
    std::optional<StoredLayer> layer;
    HONE_ASSIGN_OR_RETURN(const bool has_layers, HasLayers());
    if (!has_layers) return layer;
    HONE_RETURN_IF_ERROR(sql_.Run(
        "SELECT trees, seal, records FROM layers WHERE (kind, model, features) = (?1, ?2, ?3)",
        {own.kind, own.model, own.features},
        [&](const SqlRow& row) { layer = {row.Text(0), row.Text(1), row.Int(2)}; }));
    return layer;
  }

  absl::Status SetVerdict(std::string_view network, const Target& target,
                          const Verdict& verdict) override {
    return sql_.Transact([&]() -> absl::Status {
      HONE_ASSIGN_OR_RETURN(const int64_t platform, FindOrAddPlatform(sql_, PlatformOf(target)));
      return sql_.Run(
          "INSERT OR REPLACE INTO verdicts (network, platform, untuned_seconds, tuned_seconds, "
          "use_tuned) VALUES (?1, ?2, ?3, ?4, ?5)",
          {network, platform, verdict.untuned_seconds, verdict.tuned_seconds,
           int64_t{verdict.use_tuned ? 1 : 0}});
    });
  }

  absl::StatusOr<std::optional<Verdict>> FindVerdict(std::string_view network, const Target& target,
                                                     Vintage vintage) override {
    HONE_ASSIGN_OR_RETURN(const int64_t platform, PlatformWith(kJudged, network, target, vintage));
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

  // Records are only ever added or pruned, so their number stands for those that are not selected.
  absl::StatusOr<std::string> Fingerprint() override {
    std::vector<std::string_view> queries = {
        "SELECT json_array(selections.workload, kind, model, features, threads, codegen_version, "
        "trace_version, guess.trace, winner.trace) FROM selections JOIN platforms ON platforms.id "
        "= "
        "selections.platform JOIN records guess ON guess.id = first_guess JOIN records winner ON "
        "winner.id = best ORDER BY selections.workload, selections.platform",
        "SELECT json_array(network, platform, use_tuned) FROM verdicts ORDER BY network, platform",
        "SELECT json_array((SELECT count(*) FROM records), (SELECT max(id) FROM records))"};
    HONE_ASSIGN_OR_RETURN(const bool has_layers, HasLayers());
    if (has_layers)
      queries.emplace_back("SELECT json_array(kind, model, features, seal) FROM layers ORDER BY 1");
    std::string digest;
    for (const std::string_view query : queries) {
      HONE_RETURN_IF_ERROR(
          sql_.Run(query, {}, [&](const SqlRow& row) { digest = Sha256(digest + row.Text(0)); }));
    }
    return digest;
  }

 private:
  static constexpr std::string_view kSelected = "selections WHERE workload";
  static constexpr std::string_view kJudged = "verdicts WHERE network";

  // The target's platform, of the vintage that has a row for `key` in a table.
  absl::StatusOr<int64_t> PlatformWith(std::string_view table_and_column, std::string_view key,
                                       const Target& target, Vintage vintage) {
    const Platform own = PlatformOf(target);
    if (vintage == Vintage::kCurrent) return FindPlatform(sql_, own);
    return sql_.RunForInt(
        absl::StrCat(
            "SELECT id FROM platforms WHERE (kind, model, features, threads, trace_version) "
            "= (?1, ?2, ?3, ?4, ?5) AND id IN (SELECT platform FROM ",
            table_and_column,
            " = ?6) ORDER BY codegen_version = ?7 DESC, codegen_version DESC LIMIT 1"),
        {own.kind, own.model, own.features, own.threads, own.trace_version, key,
         own.codegen_version});
  }

  absl::StatusOr<bool> HasLayers() {
    HONE_ASSIGN_OR_RETURN(
        const int64_t tables,
        sql_.RunForInt("SELECT count(*) FROM sqlite_schema WHERE name = 'layers'", {}));
    return tables != 0;
  }

  absl::StatusOr<std::vector<Platform>> PlatformsTunedFor(std::string_view workload) {
    std::vector<Platform> platforms;
    HONE_RETURN_IF_ERROR(sql_.Run(
        absl::StrCat("SELECT ", kPlatformColumns,
                     " FROM selections JOIN platforms ON id = platform WHERE workload = ?1"),
        {workload}, [&](const SqlRow& row) { platforms.push_back(ReadPlatform(row)); }));
    return platforms;
  }

  absl::Status ReadSkeletons() {
    if (skeletons_) return absl::OkStatus();
    skeletons_.emplace();
    return sql_.Run("SELECT definition FROM workloads", {},
                    [&](const SqlRow& row) { skeletons_->insert(Skeleton(row.Text(0))); });
  }

  SqlConnection sql_;
  std::optional<absl::flat_hash_set<std::string>> skeletons_;  // Read on the first miss.
};

}  // namespace

std::string_view Describe(Miss miss) {
  switch (miss) {
    case Miss::kFailedCheck:
      return "its schedule failed the tuner's check, so it runs unscheduled";
    case Miss::kStale:
      return "tuned, but the record no longer replays";
    case Miss::kOtherVersion:
      return "tuned by another version of hone";
    case Miss::kOtherThreads:
      return "tuned for another number of threads";
    case Miss::kOtherTarget:
      return "tuned for another target";
    case Miss::kOtherShape:
      return "tuned only for other shapes";
    case Miss::kNeverTuned:
      break;
  }
  return "never tuned";
}

std::unique_ptr<Database> MakeDatabase(SqlConnection connection) {
  return std::make_unique<SqliteDatabase>(std::move(connection));
}

absl::StatusOr<std::unique_ptr<Database>> OpenDatabase(const std::string& path,
                                                       DatabaseAccess access) {
  HONE_ASSIGN_OR_RETURN(SqlConnection connection, ConnectToDatabase(path, access));
  return MakeDatabase(std::move(connection));
}

}  // namespace hone::autotuner
