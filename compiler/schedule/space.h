// The space of schedules for a workload, derived from its structure and the target.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"
#include "support/random.h"

namespace hone::schedule {

// Values for decisions, by name.
using Choices = std::map<std::string, int64_t, std::less<>>;

// Decisions whose names start with this choose between algorithms. What is best for the other
// decisions under one algorithm says little about the next, so a search should try each afresh.
inline constexpr std::string_view kAlgorithmDecision = "algorithm";
// Those that start with this pair the steps of whatever product the others leave.
inline constexpr std::string_view kPairsDecision = "algorithm_pairs";

// Between a unit's name and an axis, it names the size of a task.
inline constexpr std::string_view kBlockDecision = ".block";
inline constexpr std::string_view kStripDecision = ".strip";

// Whether the decision only shares the work out, and leaves the inner loops as they are.
bool ShapesTasks(std::string_view decision);

// Whether its worth depends on the kernels before and after: on which core holds which rows, on
// what is left in the caches, and on how long the weights take to come.
bool ConcernsNeighbours(std::string_view decision);

Choices ChoicesOf(const Trace& trace);

// Runs the rules. A decision named in `choices` takes its option nearest to that value; any other
// is drawn from `random`, or without one takes the rule's own guess. Which decisions come up, and
// their options, depend on earlier ones. Thread-safe, as is all of this package.
absl::StatusOr<Trace> DeriveSchedule(const Workload& workload, const Target& target,
                                     const Choices& choices = {}, Random* random = nullptr);

}  // namespace hone::schedule
