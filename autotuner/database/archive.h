// A database's whole content as a stream of items, for moving it between files.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "autotuner/database/record.h"
#include "autotuner/database/rows.h"
#include "autotuner/database/sqlite.h"

namespace hone::autotuner {

// Begins a file. Ids hold only until the next.
struct StartItem {};

struct WorkloadItem {
  std::string key;
  std::string definition;
};

struct RecordItem {
  std::string workload;
  Platform platform;
  Record record;
};

struct SelectionItem {
  int64_t first_guess = 0;
  int64_t best = 0;
};

struct VerdictItem {
  std::string network;
  Platform platform;
  Verdict verdict;
  std::string date;
};

// An item comes after those that it refers to.
using ArchiveItem = std::variant<StartItem, WorkloadItem, RecordItem, SelectionItem, VerdictItem>;
using ItemSink = absl::FunctionRef<absl::Status(const ArchiveItem&)>;
using ItemSource = absl::FunctionRef<absl::Status(ItemSink)>;

// One snapshot, whatever tuners write meanwhile. Includes what other versions of hone wrote.
absl::Status ReadItems(SqlConnection& sql, ItemSink sink);

struct MergeCounts {
  int64_t added = 0;    // Records.
  int64_t present = 0;  // Records that were there already.
  int64_t selections = 0;
};

// Adds all that is new, or on a failure nothing. Of two selections for a workload, the faster
// one stays. Of two verdicts, the later one does.
absl::StatusOr<MergeCounts> MergeItems(SqlConnection& sql, ItemSource source);

}  // namespace hone::autotuner
