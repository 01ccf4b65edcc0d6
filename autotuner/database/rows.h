// How platforms and records are stored in the tables.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/database/record.h"
#include "autotuner/database/sqlite.h"
#include "compiler/target/target.h"

namespace hone::autotuner {

// Where timings hold.
struct Platform {
  std::string kind;
  std::string model;
  std::string features;  // With commas between.
  int64_t threads = 0;
  int64_t codegen_version = 0;
  int64_t trace_version = 0;

  // Whether this hone would use its records.
  bool IsCurrent() const;
  friend auto operator<=>(const Platform&, const Platform&) = default;
};

Platform PlatformOf(const Target& target);

// Each reader takes these columns, from number `first` on.
inline constexpr std::string_view kPlatformColumns =
    "kind, model, features, threads, codegen_version, trace_version";
inline constexpr int kPlatformColumnCount = 6;
Platform ReadPlatform(const SqlRow& row, int first = 0);
inline constexpr std::string_view kRecordColumns =
    "records.id, trace, outcome, detail, seconds, incumbent_seconds, incumbent, relative_time, "
    "records.date";
Record ReadRecord(const SqlRow& row, int first = 0);

// Oldest first.
absl::StatusOr<std::vector<Record>> ReadRecords(SqlConnection& sql, std::string_view workload,
                                                int64_t platform, const RecordRange& range = {});

// These give the row's id. FindPlatform gives 0, which no row has, if there is none.
absl::StatusOr<int64_t> FindPlatform(SqlConnection& sql, const Platform& platform);
absl::StatusOr<int64_t> FindOrAddPlatform(SqlConnection& sql, const Platform& platform);
// A record without a date gets the present one.
absl::StatusOr<int64_t> InsertRecord(SqlConnection& sql, std::string_view workload,
                                     int64_t platform, const Record& record);

}  // namespace hone::autotuner
