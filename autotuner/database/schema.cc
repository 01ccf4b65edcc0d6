#include "autotuner/database/schema.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "autotuner/database/database.h"
#include "autotuner/database/sqlite.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

using Mode = SqlConnection::Mode;

constexpr int64_t kApplicationId = 0x686f6e65;  // "hone"
constexpr int64_t kSchemaVersion = 1;

// docs/records.md explains the columns.
constexpr std::string_view kTables = R"sql(
CREATE TABLE workloads (
  key TEXT PRIMARY KEY,
  definition TEXT NOT NULL
) STRICT;
CREATE TABLE platforms (
  id INTEGER PRIMARY KEY,
  kind TEXT NOT NULL,
  model TEXT NOT NULL,
  features TEXT NOT NULL,
  threads INTEGER NOT NULL,
  codegen_version INTEGER NOT NULL,
  trace_version INTEGER NOT NULL,
  UNIQUE (kind, model, features, threads, codegen_version, trace_version)
) STRICT;
CREATE TABLE records (
  id INTEGER PRIMARY KEY,
  workload TEXT NOT NULL REFERENCES workloads,
  platform INTEGER NOT NULL REFERENCES platforms,
  trace TEXT NOT NULL,
  outcome TEXT NOT NULL,
  detail TEXT NOT NULL,
  seconds TEXT NOT NULL,
  incumbent_seconds TEXT NOT NULL,
  incumbent INTEGER REFERENCES records,
  relative_time REAL NOT NULL,
  date TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;
CREATE INDEX records_by_workload ON records (workload, platform);
CREATE TABLE selections (
  workload TEXT NOT NULL REFERENCES workloads,
  platform INTEGER NOT NULL REFERENCES platforms,
  first_guess INTEGER NOT NULL REFERENCES records,
  best INTEGER NOT NULL REFERENCES records,
  PRIMARY KEY (workload, platform)
) STRICT, WITHOUT ROWID;
CREATE TABLE verdicts (
  network TEXT NOT NULL,
  platform INTEGER NOT NULL REFERENCES platforms,
  untuned_seconds REAL NOT NULL,
  tuned_seconds REAL NOT NULL,
  use_tuned INTEGER NOT NULL,
  date TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  PRIMARY KEY (network, platform)
) STRICT, WITHOUT ROWID;
)sql";

// From SQLite's file format.
constexpr int kHeaderBytes = 100;
constexpr std::string_view kMagic("SQLite format 3\0", 16);
constexpr size_t kWriteVersionOffset = 18;  // 2 with a write-ahead log.
constexpr size_t kUserVersionOffset = 60;
constexpr size_t kApplicationIdOffset = 68;

int64_t BigEndian32(std::string_view bytes, size_t offset) {
  int64_t value = 0;
  for (const unsigned char byte : bytes.substr(offset, 4)) value = (value * 256) + byte;
  return value;
}

absl::Status NotOursError(const std::string& path) {
  return InvalidError(path, ": not a hone database; name another file with --db");
}

absl::Status CheckVersion(const std::string& path, int64_t version) {
  if (version <= kSchemaVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(path, ": written by a newer hone (format ", version, "; this one reads ",
                   kSchemaVersion, "); upgrade hone, or name another file with --db"));
}

// Runs before any query, since even reading may recover a journal or create a log beside the file.
absl::Status CheckHeader(const std::string& path, std::string_view header) {
  if (!header.starts_with(kMagic) || BigEndian32(header, kApplicationIdOffset) != kApplicationId) {
    return NotOursError(path);
  }
  return CheckVersion(path, BigEndian32(header, kUserVersionOffset));
}

// The header lags behind the write-ahead log.
absl::Status CheckLoggedVersion(const std::string& path, SqlConnection& connection) {
  HONE_ASSIGN_OR_RETURN(const int64_t version, connection.RunForInt("PRAGMA user_version", {}));
  const absl::Status status = CheckVersion(path, version);
  if (!status.ok()) connection.LeaveLogOnClose();
  return status;
}

absl::Status CreateTablesOnce(SqlConnection& connection) {
  return connection.Transact([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const int64_t version, connection.RunForInt("PRAGMA user_version", {}));
    if (version != 0) return absl::OkStatus();
    return connection.RunScript(absl::StrCat(kTables, "PRAGMA application_id = ", kApplicationId,
                                             "; PRAGMA user_version = ", kSchemaVersion));
  });
}

absl::StatusOr<SqlConnection> ConnectToWrite(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(SqlConnection connection, SqlConnection::Open(path, Mode::kCreate));
  if (access(path.c_str(), W_OK) != 0) return absl::ErrnoToStatus(errno, path);
  HONE_RETURN_IF_ERROR(CheckLoggedVersion(path, connection));
  HONE_RETURN_IF_ERROR(CreateTablesOnce(connection));
  // A write-ahead log needs memory that all users of the file share, which a home folder on NFS
  // cannot give. Leaving the one of an earlier release takes a lock that SQLite does not wait for.
  absl::Status status;
  for (int attempt = 0; attempt < 500; ++attempt) {
    status = connection.RunScript(
        "PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
    if (!absl::IsUnavailable(status)) break;
    absl::SleepFor(absl::Milliseconds(10));
  }
  HONE_RETURN_IF_ERROR(status);
  return connection;
}

// Only a connection that may write can roll back what a killed tuner left half done. A file of an
// earlier release has a write-ahead log, which SQLite would create if it were missing.
Mode ReadingMode(const SqlConnection& probe, std::string_view header) {
  if (access(probe.LogPath().c_str(), F_OK) == 0) return Mode::kReadOnly;
  const std::string file = probe.FilePath();
  const std::string folder = file.substr(0, file.rfind('/') + 1);
  if (access(file.c_str(), W_OK) == 0 && access(folder.c_str(), W_OK) == 0) return Mode::kReadWrite;
  return header[kWriteVersionOffset] == 2 ? Mode::kImmutable : Mode::kReadOnly;
}

absl::StatusOr<SqlConnection> ConnectToRead(const std::string& path, Mode mode) {
  HONE_ASSIGN_OR_RETURN(SqlConnection connection, mode == Mode::kMemory
                                                      ? ConnectToMemory(path)
                                                      : SqlConnection::Open(path, mode));
  HONE_RETURN_IF_ERROR(CheckLoggedVersion(path, connection));
  HONE_RETURN_IF_ERROR(connection.RunScript("PRAGMA query_only = ON"));
  return connection;
}

}  // namespace

absl::Status CreateLayersTable(SqlConnection& connection) {
  return connection.RunScript(R"sql(
CREATE TABLE IF NOT EXISTS layers (
  kind TEXT NOT NULL,
  model TEXT NOT NULL,
  features TEXT NOT NULL,
  trees TEXT NOT NULL,
  seal TEXT NOT NULL,
  records INTEGER NOT NULL,
  PRIMARY KEY (kind, model, features)
) STRICT;
)sql");
}

absl::StatusOr<SqlConnection> ConnectToMemory(const std::string& name) {
  HONE_ASSIGN_OR_RETURN(SqlConnection connection, SqlConnection::Open(name, Mode::kMemory));
  HONE_RETURN_IF_ERROR(CreateTablesOnce(connection));
  return connection;
}

absl::StatusOr<SqlConnection> ConnectToDatabase(const std::string& path, DatabaseAccess access) {
  const bool write = access == DatabaseAccess::kWrite;
  if (path.empty()) return InvalidError("the database's path is empty");
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) {
    if (errno == ENOENT && write) return ConnectToWrite(path);
    return absl::ErrnoToStatus(errno, path);
  }
  if (!S_ISREG(file.st_mode)) return NotOursError(path);

  HONE_ASSIGN_OR_RETURN(SqlConnection probe, SqlConnection::Open(path, Mode::kReadOnly));
  HONE_ASSIGN_OR_RETURN(const std::string header, probe.ReadHeader(kHeaderBytes));
  // An empty file is an empty database: another tuner may have just created it.
  const bool empty = file.st_size == 0;
  if (!empty) HONE_RETURN_IF_ERROR(CheckHeader(path, header));
  if (write) return ConnectToWrite(path);
  return ConnectToRead(path, empty ? Mode::kMemory : ReadingMode(probe, header));
}

}  // namespace hone::autotuner
