// What a user's own records add to the pretrained ranker. They count if they were measured on the
// target's CPU, with any number of threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/examples.h"
#include "autotuner/cost_model/ranker.h"
#include "autotuner/database/database.h"
#include "compiler/target/target.h"

namespace hone::autotuner {

// Up to `most` of the records that did not fail, spread evenly from the first on.
std::vector<TimedTrace> SampleTimes(std::span<const Record> records, size_t most);

// With such a sample of its earlier records. Nothing if its definition cannot be read.
absl::StatusOr<std::optional<TimedWorkload>> ReadTimedWorkload(Database& database,
                                                               const TunedWorkload& tuned,
                                                               const Target& target, size_t most);

inline constexpr size_t kFewestToScore = 12;

enum class ExampleUse : uint8_t {
  kTraining,
  // Needs kFewestToScore schedules, among which a random order does not do well. Takes each
  // workload for one number of threads, so that cross-validation never learns what it is scored on.
  kScoring,
};

// A group for each workload with schedules to compare, the latest first, up to a bound on the time
// that this takes.
absl::StatusOr<std::vector<ExampleGroup>> ReadExamples(Database& database, const Target& target,
                                                       ExampleUse use);

// Refines `pretrained` by `examples`, and keeps the new layer in the database.
absl::Status TrainUserRanker(Database& database, const Target& target, const Ranker& pretrained,
                             const std::vector<ExampleGroup>& examples);

inline constexpr const char* kUnusableRankerWarning =
    "the database's trained cost model is another version's or is damaged, and is not used; run "
    "'hone db train' again";

struct UserRanker {
  Ranker ranker;
  int64_t trained_records = 0;  // Behind the layer that the database holds.
  bool is_unusable = false;     // It holds one, but for another version of hone, or damaged.
};

absl::StatusOr<UserRanker> LoadUserRanker(Database& database, const Target& target,
                                          const Ranker& pretrained);

}  // namespace hone::autotuner
