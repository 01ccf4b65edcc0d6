// The runs of `hone bench`, in an SQLite file of their own kind.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "api/bench.h"
#include "autotuner/database/sqlite.h"

namespace hone::api {

class BenchHistory {
 public:
  // Passes if `path` is missing, empty or a history that this hone can write. Changes nothing.
  static absl::Status Check(const std::string& path);
  // Checks the file, and creates it if need be.
  static absl::StatusOr<BenchHistory> Open(const std::string& path);

  // Adds all of the run or none of it, and gives its number.
  absl::StatusOr<int64_t> Add(const BenchResult& result);

 private:
  explicit BenchHistory(autotuner::SqlConnection connection) : connection_(std::move(connection)) {}

  autotuner::SqlConnection connection_;
};

}  // namespace hone::api
