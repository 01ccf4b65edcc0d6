#include "compiler/schedule/first_guess.h"

#include <algorithm>
#include <limits>
#include <map>
#include <string>
#include <utility>

#include "compiler/loop/cost.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kMostSweeps = 3;
constexpr int kMostEstimates = 400;  // For each algorithm.
// A gain below this is within the estimate's error, so the rule's own guess stands.
constexpr double kLeastGain = 0.002;

struct Estimate {
  Trace trace;
  double seconds = std::numeric_limits<double>::infinity();
};

// Coordinate descent on the analytic estimate.
class Descent {
 public:
  Descent(const Workload& workload, const Target& target) : workload_(workload), target_(target) {}

  absl::StatusOr<Estimate> From(Choices choices) {
    HONE_ASSIGN_OR_RETURN(Estimate best, Try(choices));
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      const double before = best.seconds;
      for (size_t d = 0; d < best.trace.decisions.size() && tried_ < kMostEstimates; ++d) {
        const Decision decision = best.trace.decisions[d];
        if (decision.name.starts_with(kAlgorithmDecision)) continue;
        // Decisions that have not been improved on stay free, to follow their rule's guess.
        Choices changed = choices;
        for (const int64_t option : decision.options) {
          if (option == decision.value) continue;
          changed[decision.name] = option;
          HONE_ASSIGN_OR_RETURN(Estimate candidate, Try(changed));
          if (candidate.seconds >= best.seconds * (1 - kLeastGain)) continue;
          best = std::move(candidate);
          choices = changed;
        }
      }
      if (best.seconds >= before * 0.99) break;
    }
    return best;
  }

 private:
  // A schedule that does not lower, say for needing too much memory, takes for ever.
  absl::StatusOr<Estimate> Try(const Choices& choices) {
    ++tried_;
    Estimate estimate;
    HONE_ASSIGN_OR_RETURN(estimate.trace, DeriveSchedule(workload_, target_, choices));
    if (const auto lowered = Lower(workload_, estimate.trace); lowered.ok()) {
      estimate.seconds = EstimateCost(lowered->kernel, target_).seconds;
    }
    return estimate;
  }

  const Workload& workload_;
  const Target& target_;
  int tried_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Trace>> GuessSchedules(const Workload& workload, const Target& target) {
  HONE_ASSIGN_OR_RETURN(const Trace plain, DeriveSchedule(workload, target));
  std::vector<Choices> starts = {{}};
  for (const Decision& decision : plain.decisions) {
    if (!decision.name.starts_with(kAlgorithmDecision)) continue;
    for (const int64_t option : decision.options) {
      if (option != decision.value) starts.push_back({{decision.name, option}});
    }
  }
  std::multimap<double, Trace> ranked;
  for (const Choices& start : starts) {
    HONE_ASSIGN_OR_RETURN(Estimate found, Descent(workload, target).From(start));
    if (found.seconds < Estimate().seconds) ranked.emplace(found.seconds, std::move(found.trace));
  }
  std::vector<Trace> traces;
  for (auto& [seconds, trace] : ranked) traces.push_back(std::move(trace));
  if (traces.empty()) traces.emplace_back();  // The trivial schedule always lowers.
  return traces;
}

absl::StatusOr<Trace> GuessSchedule(const Workload& workload, const Target& target) {
  HONE_ASSIGN_OR_RETURN(std::vector<Trace> traces, GuessSchedules(workload, target));
  return std::move(traces[0]);
}

}  // namespace hone
