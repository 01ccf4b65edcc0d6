// What a database holds, for all platforms and versions, and how to make it smaller.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/database/record.h"
#include "autotuner/database/rows.h"
#include "autotuner/database/sqlite.h"

namespace hone::autotuner {

struct InventoryEntry {
  std::string workload;
  std::string definition;
  Platform platform;
  Selection selection;
  int64_t records = 0;
  int64_t failures = 0;

  // Whether another version wrote it. Only a model can show that a current trace no longer replays.
  bool IsOutdated() const;
};

// An entry for each tuned workload and platform whose key starts with `prefix`, by platform.
absl::StatusOr<std::vector<InventoryEntry>> TakeInventory(SqlConnection& sql,
                                                          std::string_view prefix = "");

struct PruneOptions {
  // For each workload and platform, beside its first guess and every schedule that was ever best.
  int64_t fastest_kept = 20;
  bool drop_outdated = false;  // All that other versions of hone wrote.
};

// Gives the number of records removed. What a model compiles to does not change.
absl::StatusOr<int64_t> Prune(SqlConnection& sql, const PruneOptions& options);

}  // namespace hone::autotuner
