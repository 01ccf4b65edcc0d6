// What the database keeps of a trial and of a network.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone::autotuner {

enum class Outcome : uint8_t {
  kMeasured,
  kGuessed,  // A first guess. Its times are in the records that raced against it.
  // Failures.
  kCompileError,
  kCrash,
  kTimeout,
  kWrongAnswer,
};

constexpr bool IsFailure(Outcome outcome) { return outcome >= Outcome::kCompileError; }

// As stored and shown: "measured", "compile_error".
std::string_view OutcomeName(Outcome outcome);
std::optional<Outcome> ParseOutcome(std::string_view name);

// One schedule of one workload, tried on one device.
struct Record {
  int64_t id = 0;     // Given by the database.
  std::string trace;  // As text, so that a record that no longer parses can still be read.
  Outcome outcome = Outcome::kGuessed;
  std::string detail;  // What went wrong.
  // Calls timed in alternation with those of the record `incumbent`, if there was one.
  std::vector<double> seconds;
  std::vector<double> incumbent_seconds;
  std::optional<int64_t> incumbent;
  // Its time as a multiple of the first guess's, through its incumbent's. Unlike `seconds`,
  // this compares across runs. 0 for a failure.
  double relative_time = 0;
  std::string date;  // In UTC, as RFC 3339 writes it. Given by the database.
};

// Some of a workload's records, oldest first.
struct RecordRange {
  int64_t first_id = 0;
  int64_t most = -1;  // No limit.
};

// The schedules that a workload is compiled with.
struct Selection {
  Record first_guess;  // Serves when the network's verdict is against tuning.
  Record best;         // The first guess, or the last candidate to win and pass the check.

  // The one that is asked for, or the other if that has failed, or null if both have.
  const Record* Choose(bool tuned, const std::set<std::string>& failed_traces) const;
};

// Of a workload's records, oldest first, keeps those since `first_guess` whose times are relative
// to its schedule, and the failures among them. A merge may have brought in others.
void KeepComparable(const Record& first_guess, std::vector<Record>& records);

// The whole network, timed with the first guesses and with the best schedules.
struct Verdict {
  double untuned_seconds = 0;
  double tuned_seconds = 0;
  bool use_tuned = true;
};

// Names a network by the keys of the workloads that it calls, in order. Weights play no part.
std::string NetworkKey(std::span<const std::string> call_keys);

}  // namespace hone::autotuner
