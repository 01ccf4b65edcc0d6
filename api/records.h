// Looking into a database, and moving records between files.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "api/compile.h"
#include "api/options.h"
#include "autotuner/database/archive.h"
#include "autotuner/database/inventory.h"

namespace hone::api {

absl::StatusOr<std::vector<autotuner::InventoryEntry>> ListRecords(const CommonOptions& options);
// Those of the one workload whose key starts so.
absl::StatusOr<std::vector<autotuner::InventoryEntry>> FindRecords(const CommonOptions& options,
                                                                   const std::string& key);

// These give a number of records.
absl::StatusOr<int64_t> ExportRecords(const CommonOptions& options);
absl::StatusOr<int64_t> PruneRecords(const CommonOptions& options,
                                     const autotuner::PruneOptions& pruning);

enum class RecordFiles : uint8_t { kDatabases, kExports };
absl::StatusOr<autotuner::MergeCounts> MergeRecords(const CommonOptions& options,
                                                    std::span<const std::string> files,
                                                    RecordFiles kind);

// Writes one model's schedules as text. The result says only where they came from.
absl::StatusOr<CompileResult> Freeze(const CommonOptions& options, bool strict);

}  // namespace hone::api
