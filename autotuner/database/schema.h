// The database's file: its tables, and how hone knows its own.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "autotuner/database/sqlite.h"

namespace hone::autotuner {

// A connection to a database that has this version's tables. See OpenDatabase.
absl::StatusOr<SqlConnection> ConnectToDatabase(const std::string& path, DatabaseAccess access);

// An empty one that is never saved. The name serves in messages.
absl::StatusOr<SqlConnection> ConnectToMemory(const std::string& name);

std::unique_ptr<Database> MakeDatabase(SqlConnection connection);

// Only `hone db train` adds this table. It can be rebuilt from the others, and a hone that does not
// know it loses nothing, so it is no part of the format's version.
absl::Status CreateLayersTable(SqlConnection& connection);

}  // namespace hone::autotuner
