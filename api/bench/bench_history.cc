#include "api/bench/bench_history.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone::api {
namespace {

using Mode = autotuner::SqlConnection::Mode;

constexpr int64_t kApplicationId = 0x686f6e42;  // "honB"
constexpr int64_t kFormatVersion = 1;
constexpr std::string_view kFlag = "--history";

// docs/benchmarks.md explains the columns. The seed is text because it may need all 64 bits.
constexpr std::string_view kTables = R"sql(
CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  date TEXT NOT NULL,
  commit_label TEXT NOT NULL,
  processor TEXT NOT NULL,
  cpus INTEGER NOT NULL,
  peak_gflops REAL NOT NULL,
  bandwidth_gb_per_s REAL NOT NULL,
  target TEXT NOT NULL,
  threads INTEGER NOT NULL,
  time_limit_seconds REAL,
  trial_limit INTEGER,
  seed TEXT NOT NULL
) STRICT;
CREATE TABLE networks (
  run INTEGER NOT NULL REFERENCES runs,
  model TEXT NOT NULL,
  trials INTEGER NOT NULL,
  earlier_trials INTEGER NOT NULL,
  gflop REAL NOT NULL,
  repeat INTEGER NOT NULL,
  median_ms REAL NOT NULL,
  min_ms REAL NOT NULL,
  max_ms REAL NOT NULL
) STRICT;
)sql";

template <typename Number>
autotuner::SqlValue OrNull(const std::optional<Number>& number) {
  return number ? autotuner::SqlValue(*number) : autotuner::SqlValue();
}

}  // namespace

absl::Status BenchHistory::Check(const std::string& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) {
    return errno == ENOENT ? absl::OkStatus() : absl::ErrnoToStatus(errno, path);
  }
  const auto not_ours = [&] {
    return InvalidError(path, ": not a history of hone bench; name another file with ", kFlag);
  };
  if (!S_ISREG(file.st_mode)) return not_ours();
  if (access(path.c_str(), R_OK | W_OK) != 0) return absl::ErrnoToStatus(errno, path);
  if (file.st_size == 0) return absl::OkStatus();

  // In any other mode, even reading may recover a journal or create a log beside the file.
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection probe,
                        autotuner::SqlConnection::Open(path, Mode::kImmutable, kFlag));
  if (probe.RunForInt("PRAGMA application_id", {}).value_or(0) != kApplicationId) return not_ours();
  HONE_ASSIGN_OR_RETURN(const int64_t version, probe.RunForInt("PRAGMA user_version", {}));
  if (version <= kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(path, ": written by a newer hone (format ", version, "; this one reads ",
                   kFormatVersion, "); upgrade hone, or name another file with ", kFlag));
}

absl::StatusOr<BenchHistory> BenchHistory::Open(const std::string& path) {
  HONE_RETURN_IF_ERROR(Check(path));
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection connection,
                        autotuner::SqlConnection::Open(path, Mode::kCreate, kFlag));
  HONE_RETURN_IF_ERROR(connection.Transact([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const int64_t version, connection.RunForInt("PRAGMA user_version", {}));
    if (version != 0) return absl::OkStatus();
    return connection.RunScript(absl::StrCat(kTables, "PRAGMA application_id = ", kApplicationId,
                                             "; PRAGMA user_version = ", kFormatVersion));
  }));
  return BenchHistory(std::move(connection));
}

absl::StatusOr<int64_t> BenchHistory::Add(const BenchResult& result) {
  int64_t run = 0;
  HONE_RETURN_IF_ERROR(connection_.Transact([&]() -> absl::Status {
    const std::string seed = absl::StrCat(result.seed);
    HONE_ASSIGN_OR_RETURN(
        run, connection_.RunForInt(
                 "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                 {result.date, result.commit, result.processor, result.cpus,
                  result.limits.flops_per_second / 1e9, result.limits.bytes_per_second / 1e9,
                  result.target.cpu, int64_t{result.target.threads},
                  OrNull(result.time_limit_seconds), OrNull(result.trial_limit), seed}));
    for (const BenchedNetwork& network : result.networks) {
      const Latency& latency = network.latency;
      HONE_RETURN_IF_ERROR(
          connection_.Run("INSERT INTO networks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                          {run, network.model, network.trials, network.earlier_trials,
                           network.gflop, int64_t{latency.runs}, latency.median_seconds * 1e3,
                           latency.min_seconds * 1e3, latency.max_seconds * 1e3}));
    }
    return absl::OkStatus();
  }));
  return run;
}

}  // namespace hone::api
