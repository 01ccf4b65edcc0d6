// A thin owner of an SQLite connection. Values reach SQL only as bound parameters.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hone::autotuner {

using SqlValue = std::variant<std::monostate, int64_t, double, std::string_view>;

// The current row of a query.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_(statement) {}

  bool IsNull(int column) const;
  int64_t Int(int column) const;
  double Float(int column) const;
  std::string Text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

class SqlConnection {
 public:
  enum class Mode : uint8_t {
    kCreate,
    kReadWrite,
    kReadOnly,
    kImmutable,  // Takes no locks and ignores the write-ahead log.
    kMemory,     // An empty database. The path serves only in messages.
  };

  // Reads and writes nothing yet. Errors suggest `flag` as the way to name another file.
  static absl::StatusOr<SqlConnection> Open(const std::string& path, Mode mode,
                                            std::string_view flag = "--db");

  // The file's first bytes, padded with zeros, read without locks and without opening its log.
  absl::StatusOr<std::string> ReadHeader(int count);
  // Symbolic links are resolved in both.
  std::string FilePath() const;
  std::string LogPath() const;
  // Closing will not move the write-ahead log into the file.
  void LeaveLogOnClose();

  // Runs any number of statements that have no parameters.
  absl::Status RunScript(const std::string& sql);
  // Runs one statement, which is prepared on first use. Values bind to ?1, ?2 and so on.
  absl::Status Run(std::string_view sql, std::initializer_list<SqlValue> values,
                   absl::FunctionRef<void(const SqlRow&)> on_row = IgnoreRow);
  // The first column of the last row, or 0.
  absl::StatusOr<int64_t> RunForInt(std::string_view sql, std::initializer_list<SqlValue> values);
  // Commits all of `body`, under the write lock, or none of it.
  absl::Status Transact(absl::FunctionRef<absl::Status()> body);

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  static void IgnoreRow(const SqlRow& /*row*/) {}
  absl::Status LastError() const;

  std::string path_;
  std::string flag_;
  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Closer>, std::less<>> statements_;
};

}  // namespace hone::autotuner
