#include "compiler/schedule/first_guess.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/loop/cost.h"
#include "compiler/schedule/gpu/gpu_space.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/routines.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/integer_math.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

constexpr int kMostSweeps = 2;
// A gain below this is within the estimate's error, so the rule's own guess stands.
constexpr double kLeastGain = 0.003;
// A walk along a decision's options ends after this many that gain nothing.
constexpr int kPatience = 2;
// Only this many algorithms are refined, and only if they start within this factor of the best.
constexpr size_t kMostContenders = 3;
constexpr double kContention = 1.5;
// A huge workload, such as a sort, has both more decisions and slower tries. So the tries times the
// nodes of its expressions stay below this.
constexpr int64_t kMostWork = 250'000;

struct Estimate {
  Choices choices;  // The decisions left out follow their rule's guess, as the others change.
  Trace trace;
  double seconds = std::numeric_limits<double>::infinity();
};

bool KeepsAlgorithm(std::string_view decision) { return !decision.starts_with(kAlgorithmDecision); }

Trace TrivialSchedule(const Workload& workload, const Target& target) {
  if (workload.HasRoutine()) return ScheduleRoutines(target);
  return target.gpu ? TrivialGpuSchedule(workload) : Trace();
}

int64_t CountNodes(const Workload& workload) {
  int64_t nodes = 1;
  for (const Stage& stage : workload.stages) {
    for (const Expr& value : stage.values) nodes += value.size();
  }
  return nodes;
}

// Coordinate descent on the analytic estimate.
class Descent {
 public:
  using Estimator = double (*)(const loop::Kernel&, const Target&);

  Descent(const Workload& workload, const Target& target,
          Estimator estimator = loop::EstimateSeconds)
      : workload_(workload),
        target_(target),
        estimator_(estimator),
        tries_left_(kMostWork / CountNodes(workload)) {}

  // A schedule that does not lower, say for needing too much memory, takes for ever.
  absl::StatusOr<Estimate> Try(const Choices& choices) const {
    Estimate estimate{.choices = choices};
    HONE_ASSIGN_OR_RETURN(estimate.trace, DeriveSchedule(workload_, target_, choices));
    if (const auto lowered = Lower(workload_, estimate.trace, target_); lowered.ok()) {
      estimate.seconds = estimator_(lowered->kernel, target_);
    }
    return estimate;
  }

  // The last decisions go first: they shape the tasks, where the rules guess worst.
  absl::Status Refine(Estimate& best, bool (*may_change)(std::string_view decision)) {
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      const double before = best.seconds;
      for (size_t d = best.trace.decisions.size(); d-- > 0;) {
        if (d >= best.trace.decisions.size()) continue;
        const Decision decision = best.trace.decisions[d];
        if (!may_change(decision.name)) continue;
        for (const int direction : {1, -1}) HONE_RETURN_IF_ERROR(Walk(decision, direction, best));
      }
      if (best.seconds >= before * 0.97) break;
    }
    return absl::OkStatus();
  }

  // No single move leads from sharing one axis out to sharing another. So this tries each axis of
  // the last phase in one task for each thread, also with all guests and in strips.
  absl::Status ShareOutEachAxis(Estimate& best) {
    constexpr int64_t kStrip = 48;
    std::vector<Decision> blocks = best.trace.decisions;
    const auto unit_of = [](const Decision& d) { return d.name.substr(0, d.name.find('.')); };
    std::erase_if(blocks,
                  [](const Decision& d) { return !absl::StrContains(d.name, kBlockDecision); });
    if (blocks.empty() || target_.gpu) return absl::OkStatus();
    const std::string root = unit_of(blocks[0]);
    std::erase_if(blocks, [&](const Decision& d) { return unit_of(d) != root; });
    Choices whole = best.choices;
    std::erase_if(whole, [](const auto& choice) { return ShapesTasks(choice.first); });
    std::vector<std::string> guests;
    for (const Decision& decision : best.trace.decisions) {
      if (decision.name.ends_with(".guest")) guests.push_back(decision.name);
    }
    for (const Decision& block : blocks) whole[block.name] = block.options.back();
    for (const Decision& block : blocks) {
      Choices choices = whole;
      choices[block.name] = CeilDivInt(block.options.back(), target_.threads);
      HONE_RETURN_IF_ERROR(Improve(choices, best));
      if (guests.empty()) continue;
      for (const std::string& guest : guests) choices[guest] = 1;
      HONE_RETURN_IF_ERROR(Improve(choices, best));
      choices[absl::StrCat(root, kStripDecision)] = kStrip;
      HONE_RETURN_IF_ERROR(Improve(choices, best));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Improve(const Choices& choices, Estimate& best) {
    if (tries_left_-- <= 0) return absl::OkStatus();
    HONE_ASSIGN_OR_RETURN(Estimate candidate, Try(choices));
    if (candidate.seconds < best.seconds * (1 - kLeastGain)) best = std::move(candidate);
    return absl::OkStatus();
  }

  absl::Status Walk(const Decision& decision, int direction, Estimate& best) {
    const std::vector<int64_t>& options = decision.options;
    Choices choices = best.choices;
    ptrdiff_t at = std::ranges::find(options, decision.value) - options.begin() + direction;
    for (int misses = 0; misses < kPatience && at >= 0 && at < std::ssize(options);
         at += direction) {
      if (tries_left_-- <= 0) break;
      choices[decision.name] = options[at];
      HONE_ASSIGN_OR_RETURN(Estimate candidate, Try(choices));
      if (candidate.seconds < best.seconds * (1 - kLeastGain)) {
        best = std::move(candidate);
        misses = 0;
      } else {
        ++misses;
      }
    }
    return absl::OkStatus();
  }

  const Workload& workload_;
  const Target& target_;
  Estimator estimator_;
  int64_t tries_left_;
};

}  // namespace

absl::StatusOr<std::vector<Trace>> GuessSchedules(const Workload& workload, const Target& target) {
  Descent descent(workload, target);
  HONE_ASSIGN_OR_RETURN(const Estimate plain, descent.Try({}));
  std::vector<Estimate> estimates = {plain};
  for (const Decision& decision : plain.trace.decisions) {
    if (KeepsAlgorithm(decision.name) || decision.name.starts_with(kPairsDecision)) continue;
    for (const int64_t option : decision.options) {
      if (option == decision.value) continue;
      HONE_ASSIGN_OR_RETURN(estimates.emplace_back(), descent.Try({{decision.name, option}}));
    }
  }
  for (size_t i = 0, unpaired = estimates.size(); i < unpaired; ++i) {
    Choices paired = estimates[i].choices;
    for (const Decision& decision : estimates[i].trace.decisions) {
      if (decision.name.starts_with(kPairsDecision)) paired[decision.name] = 1;
    }
    if (paired == estimates[i].choices) continue;
    HONE_ASSIGN_OR_RETURN(estimates.emplace_back(), descent.Try(paired));
  }
  std::ranges::stable_sort(estimates, {}, &Estimate::seconds);
  const double limit = kContention * estimates[0].seconds;
  for (size_t i = 0; i < std::min(estimates.size(), kMostContenders); ++i) {
    if (estimates[i].seconds > limit) continue;
    HONE_RETURN_IF_ERROR(descent.ShareOutEachAxis(estimates[i]));
    HONE_RETURN_IF_ERROR(descent.Refine(estimates[i], KeepsAlgorithm));
  }
  std::ranges::stable_sort(estimates, {}, &Estimate::seconds);
  std::vector<Trace> traces;
  for (Estimate& estimate : estimates) {
    if (std::isfinite(estimate.seconds)) traces.push_back(std::move(estimate.trace));
  }
  if (traces.empty()) traces.push_back(TrivialSchedule(workload, target));
  // A GPU may be unable to run the workload at all.
  if (target.gpu) HONE_RETURN_IF_ERROR(Lower(workload, traces[0], target).status());
  return traces;
}

absl::StatusOr<Trace> RegroupTasks(const Workload& workload, const Target& target,
                                   const Trace& tuned) {
  Descent descent(workload, target);
  Choices choices = ChoicesOf(tuned);
  HONE_ASSIGN_OR_RETURN(Estimate kept, descent.Try(choices));
  std::erase_if(choices, [](const auto& choice) { return ShapesTasks(choice.first); });
  HONE_ASSIGN_OR_RETURN(Estimate fresh, descent.Try(choices));
  HONE_RETURN_IF_ERROR(descent.Refine(fresh, ShapesTasks));
  // The tuned tasks have been measured, so they stay unless they plainly leave threads idle.
  constexpr double kDoubt = 1.05;
  Estimate& best = kept.seconds <= kDoubt * fresh.seconds ? kept : fresh;
  if (!std::isfinite(best.seconds)) return InvalidError("the schedule does not suit these threads");
  return std::move(best.trace);
}

absl::StatusOr<Trace> KeepRowsOnCores(const Workload& workload, const Target& target,
                                      const Trace& tuned) {
  if (target.gpu || target.threads == 1 || workload.HasRoutine()) return tuned;
  Descent descent(workload, target, loop::EstimateSecondsOnDistantCores);
  HONE_ASSIGN_OR_RETURN(Estimate best, descent.Try(ChoicesOf(tuned)));
  HONE_RETURN_IF_ERROR(descent.ShareOutEachAxis(best));
  HONE_RETURN_IF_ERROR(descent.Refine(best, ShapesTasks));
  return std::move(best.trace);
}

Trace QuickSchedule(const Workload& workload, const Target& target) {
  const absl::StatusOr<Trace> trace = DeriveSchedule(workload, target);
  return trace.ok() && Lower(workload, *trace, target).ok() ? *trace
                                                            : TrivialSchedule(workload, target);
}

absl::StatusOr<Trace> GuessSchedule(const Workload& workload, const Target& target) {
  HONE_ASSIGN_OR_RETURN(std::vector<Trace> traces, GuessSchedules(workload, target));
  return std::move(traces[0]);
}

}  // namespace hone::schedule
