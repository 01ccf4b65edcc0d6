#include "autotuner/database/sqlite.h"

#include <sqlite3.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

constexpr int kBusyTimeoutMilliseconds = 30'000;

// No part of a path may be taken for a query, or for a name such as ":memory:".
std::string FileUri(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file:" : "file:./";
  for (const unsigned char c : path) {
    if (absl::ascii_isalnum(c)) {
      uri += static_cast<char>(c);
    } else {
      absl::StrAppend(&uri, "%", absl::Hex(c, absl::kZeroPad2));
    }
  }
  return uri;
}

int Bind(sqlite3_stmt* statement, int position, const SqlValue& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, position, *number);
  }
  if (const auto* number = std::get_if<double>(&value)) {
    return sqlite3_bind_double(statement, position, *number);
  }
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    // A null pointer would bind NULL.
    return sqlite3_bind_text64(statement, position, text->empty() ? "" : text->data(), text->size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  return sqlite3_bind_null(statement, position);
}

}  // namespace

bool SqlRow::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int64_t SqlRow::Int(int column) const { return sqlite3_column_int64(statement_, column); }

double SqlRow::Float(int column) const { return sqlite3_column_double(statement_, column); }

std::string SqlRow::Text(int column) const {
  const unsigned char* text = sqlite3_column_text(statement_, column);
  return {text, text + sqlite3_column_bytes(statement_, column)};
}

void SqlConnection::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void SqlConnection::Closer::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

absl::StatusOr<SqlConnection> SqlConnection::Open(const std::string& path, Mode mode,
                                                  std::string_view flag) {
  std::string uri = mode == Mode::kMemory ? ":memory:" : FileUri(path);
  if (mode == Mode::kImmutable) uri += "?immutable=1";
  const bool read_only = mode == Mode::kReadOnly || mode == Mode::kImmutable;
  const int flags = SQLITE_OPEN_URI | (read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE) |
                    (mode == Mode::kCreate ? SQLITE_OPEN_CREATE : 0);
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(uri.c_str(), &handle, flags, nullptr);
  SqlConnection connection;
  connection.path_ = path;
  connection.flag_ = flag;
  connection.connection_.reset(handle);
  if (code != SQLITE_OK) return connection.LastError();
  sqlite3_busy_timeout(handle, kBusyTimeoutMilliseconds);
  return connection;
}

// Closing a descriptor of our own would drop the locks of every connection in this process.
absl::StatusOr<std::string> SqlConnection::ReadHeader(int count) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER,
                       static_cast<void*>(&file));
  std::string header(count, '\0');
  const int code =
      file == nullptr ? SQLITE_IOERR : file->pMethods->xRead(file, header.data(), count, 0);
  if (code == SQLITE_OK || code == SQLITE_IOERR_SHORT_READ) return header;
  return absl::DataLossError(absl::StrCat(path_, ": cannot read the file"));
}

std::string SqlConnection::FilePath() const {
  return sqlite3_db_filename(connection_.get(), "main");
}

std::string SqlConnection::LogPath() const {
  return sqlite3_filename_wal(sqlite3_db_filename(connection_.get(), "main"));
}

void SqlConnection::LeaveLogOnClose() {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

absl::Status SqlConnection::RunScript(const std::string& sql) {
  const int code = sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr);
  return code == SQLITE_OK ? absl::OkStatus() : LastError();
}

absl::Status SqlConnection::Run(std::string_view sql, std::initializer_list<SqlValue> values,
                                absl::FunctionRef<void(const SqlRow&)> on_row) {
  auto prepared = statements_.find(sql);
  if (prepared == statements_.end()) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v3(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                           SQLITE_PREPARE_PERSISTENT, &statement, nullptr) != SQLITE_OK) {
      return LastError();
    }
    prepared = statements_.emplace(sql, statement).first;
  }
  sqlite3_stmt* statement = prepared->second.get();
  const absl::Cleanup reset = [statement] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  };
  int position = 0;
  for (const SqlValue& value : values) {
    if (Bind(statement, ++position, value) != SQLITE_OK) return LastError();
  }
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) on_row(SqlRow(statement));
  return code == SQLITE_DONE ? absl::OkStatus() : LastError();
}

absl::StatusOr<int64_t> SqlConnection::RunForInt(std::string_view sql,
                                                 std::initializer_list<SqlValue> values) {
  int64_t result = 0;
  HONE_RETURN_IF_ERROR(Run(sql, values, [&](const SqlRow& row) { result = row.Int(0); }));
  return result;
}

absl::Status SqlConnection::Transact(absl::FunctionRef<absl::Status()> body) {
  HONE_RETURN_IF_ERROR(Run("BEGIN IMMEDIATE", {}));
  absl::Status status = body();
  if (status.ok()) status = Run("COMMIT", {});
  // Some errors have rolled back already.
  if (!status.ok()) Run("ROLLBACK", {}).IgnoreError();
  return status;
}

absl::Status SqlConnection::LastError() const {
  const std::string message = absl::StrCat(path_, ": ", sqlite3_errmsg(connection_.get()));
  switch (sqlite3_errcode(connection_.get())) {
    case SQLITE_BUSY:
      return absl::UnavailableError(absl::StrCat(message, "; another program is holding it"));
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return absl::DataLossError(
          absl::StrCat(message, "; restore it, or name another with ", flag_));
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
      return absl::PermissionDeniedError(absl::StrCat(
          message, "; check that its folder exists and the permissions of both, or use ", flag_));
    default:
      return absl::UnknownError(message);
  }
}

}  // namespace hone::autotuner
