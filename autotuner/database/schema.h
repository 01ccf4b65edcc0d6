// The database's file: its tables, and how hone knows its own.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "autotuner/database/sqlite.h"

namespace hone {

// A connection to a database that has this version's tables. See OpenDatabase.
absl::StatusOr<SqlConnection> ConnectToDatabase(const std::string& path, DatabaseAccess access);

// An empty one that is never saved. The name serves in messages.
absl::StatusOr<SqlConnection> ConnectToMemory(const std::string& name);

std::unique_ptr<Database> MakeDatabase(SqlConnection connection);

}  // namespace hone
