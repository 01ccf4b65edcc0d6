// Tuning records, by workload and device.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "autotuner/database/record.h"
#include "compiler/target/target.h"

namespace hone::autotuner {

// Why a workload has no schedule to use. Earlier causes are nearer misses.
enum class Miss : uint8_t {
  kFailedCheck,   // Its schedules gave wrong answers or crashed.
  kStale,         // Its record no longer replays.
  kOtherVersion,  // Tuned with another version of traces.
  kOtherThreads,
  kOtherTarget,
  kOtherShape,
  kNeverTuned,
};

// Such as "tuned for another number of threads".
std::string_view Describe(Miss miss);

struct TunedWorkload {
  std::string key;
  std::string definition;
  int threads = 0;
  std::string best_trace;
};

// Trees that `hone db train` fitted to the records of one CPU.
struct StoredLayer {
  std::string trees;
  std::string seal;  // Ties them to the ranker that they correct.
  int64_t records = 0;
};

// Which code generators' records count. Another's schedules still apply, but not its timings.
enum class Vintage : uint8_t {
  kCurrent,
  kLatest,  // The current one's if it has any, and else the newest that has.
};

// Workloads are named by WorkloadKey and networks by NetworkKey. Only what was written for the same
// CPU, features and threads is seen. Every change is committed before its call returns. One thread
// may call at a time, but several processes may share a file.
class Database {
 public:
  virtual ~Database() = default;

  // Must precede the workload's first record. Repeating it does nothing.
  virtual absl::Status AddWorkload(std::string_view workload, std::string_view definition) = 0;

  enum class Role : uint8_t {
    kTrial,
    kBest,        // Also becomes the workload's best, unless another tuner has a better one.
    kFirstGuess,  // Also becomes its first guess and its best.
  };
  // Returns the record's id.
  virtual absl::StatusOr<int64_t> AddRecord(std::string_view workload, const Target& target,
                                            const Record& record, Role role) = 0;
  // Oldest first.
  virtual absl::StatusOr<std::vector<Record>> Records(std::string_view workload,
                                                      const Target& target,
                                                      const RecordRange& range = {},
                                                      Vintage vintage = Vintage::kCurrent) = 0;

  virtual absl::StatusOr<std::optional<Selection>> FindSelection(
      std::string_view workload, const Target& target, Vintage vintage = Vintage::kCurrent) = 0;
  // Those that gave a wrong answer or crashed on the target's CPU, with any threads and version.
  virtual absl::StatusOr<std::set<std::string>> FailedTraces(std::string_view workload,
                                                             const Target& target) = 0;
  // Those for which the workload has a selection. Only their CPU, features and threads are set.
  virtual absl::StatusOr<std::vector<Target>> TargetsTunedFor(std::string_view workload) = 0;
  // For a workload that has no selection. Its definition shows whether only the shapes differ.
  virtual absl::StatusOr<Miss> ExplainMiss(std::string_view workload, const Target& target,
                                           std::string_view definition = "") = 0;

  // These three hold for the target's CPU with any number of threads.
  virtual absl::StatusOr<std::vector<TunedWorkload>> LatestWorkloads(const Target& target,
                                                                     int64_t most) = 0;
  virtual absl::Status SetLayer(const Target& target, const StoredLayer& layer) = 0;
  virtual absl::StatusOr<std::optional<StoredLayer>> FindLayer(const Target& target) = 0;

  virtual absl::Status SetVerdict(std::string_view network, const Target& target,
                                  const Verdict& verdict) = 0;
  virtual absl::StatusOr<std::optional<Verdict>> FindVerdict(
      std::string_view network, const Target& target, Vintage vintage = Vintage::kCurrent) = 0;

  // Changes whenever `compile` might choose otherwise.
  virtual absl::StatusOr<std::string> Fingerprint() = 0;
};

enum class DatabaseAccess : uint8_t {
  kRead,   // Needs no write access, and creates nothing. A missing file is a NotFound error.
  kWrite,  // Creates a missing file, but not its folder.
};

// Opens an SQLite file. One that is not hone's, or is a newer hone's, is refused untouched.
absl::StatusOr<std::unique_ptr<Database>> OpenDatabase(const std::string& path,
                                                       DatabaseAccess access);

}  // namespace hone::autotuner
