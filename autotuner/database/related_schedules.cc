#include "autotuner/database/related_schedules.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>
#include <vector>

#include "autotuner/database/rows.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/rewrites/dot_choice.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// Register tiles and packed panels are shaped for the vectors, or for a GPU's architecture.
bool IsCompatible(const Workload& workload, const Target& tuned, const Target& target) {
  const absl::StatusOr<Target> known =
      codegen::DescribeTarget(tuned.cpu, tuned.features, tuned.threads);
  if (!known.ok() || known->precision() != target.precision()) return false;
  if (known->gpu || target.gpu) return known->cpu == target.cpu;
  // The same processor may since have been given more instructions, and so wider vectors.
  if (known->cpu == target.cpu && known->features != target.features &&
      std::ranges::includes(target.features, known->features))
    return true;
  const auto has_same_dots = [&](const Stage& stage) {
    return schedule::DotFormsFor(stage, *known) == schedule::DotFormsFor(stage, target);
  };
  return std::ranges::all_of(workload.stages, has_same_dots) &&
         known->vector_bytes == target.vector_bytes &&
         known->vector_registers == target.vector_registers;
}

}  // namespace

absl::StatusOr<std::optional<RelatedSchedule>> FindRelatedSchedule(Database& database,
                                                                   const Workload& workload,
                                                                   std::string_view network,
                                                                   const Target& target) {
  const std::string key = WorkloadKey(workload);
  HONE_ASSIGN_OR_RETURN(std::vector<Target> others, database.TargetsTunedFor(key));
  std::erase_if(others, [&](const Target& other) {
    return !IsCompatible(workload, other, target) ||
           (other.cpu == kEmulatedCpu && target.cpu != other.cpu) ||
           PlatformOf(other) == PlatformOf(target);
  });
  // Names break ties, so that the order of the rows cannot.
  std::ranges::sort(others, {}, [&](const Target& other) {
    return std::tuple(other.cpu != target.cpu,
                      std::abs(std::log(static_cast<double>(other.threads) / target.threads)),
                      other.threads, other.cpu, other.features);
  });
  for (const Target& other : others) {
    HONE_ASSIGN_OR_RETURN(const std::optional<Selection> selection,
                          database.FindSelection(key, other, Vintage::kLatest));
    HONE_ASSIGN_OR_RETURN(const std::optional<Verdict> verdict,
                          database.FindVerdict(network, other, Vintage::kLatest));
    if (!selection) continue;
    const bool tuned = !verdict || verdict->use_tuned;
    HONE_ASSIGN_OR_RETURN(const std::set<std::string> failed, database.FailedTraces(key, other));
    const Record* record = selection->Choose(tuned, failed);
    if (record == nullptr) continue;
    absl::StatusOr<schedule::Trace> trace = schedule::ParseTrace(record->trace);
    if (!trace.ok() || !schedule::Lower(workload, *trace, target).ok()) continue;
    if (other.threads != target.threads) trace = schedule::RegroupTasks(workload, target, *trace);
    if (trace.ok()) return RelatedSchedule{other.cpu, other.threads, *std::move(trace)};
  }
  return std::nullopt;
}

}  // namespace hone::autotuner
