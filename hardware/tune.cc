#include "hardware/tune.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>
#include <utility>

#include "compiler/driver/parallel.h"
#include "hardware/search.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::hardware {
namespace {

// Records hold times, so there a cycle counts as a nanosecond.
constexpr double kSecondsOfCycle = 1e-9;

// Each budget has a best of its own, though a record's counts hold for any.
Target PlatformOf(const Resources& budget) { return {.cpu = "verilog:" + ToString(budget)}; }

// The weights' values decide widths and logic, so they are part of the key.
std::string DefinitionOf(const Dataflow& dataflow) {
  std::string text = ToString(dataflow);
  for (const auto& [values, range] : dataflow.constants) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.byte_size());
    absl::StrAppend(&text, "weights ", Sha256(bytes), "\n");
  }
  return text;
}

struct Measurement {
  Schedule schedule;
  int64_t interval = 0;
  Resources cells;
};

absl::StatusOr<std::vector<Measurement>> ReadMeasurements(const Dataflow& dataflow,
                                                          const Resources& budget,
                                                          autotuner::Database& database,
                                                          autotuner::Vintage vintage) {
  const std::string key = Sha256(DefinitionOf(dataflow));
  HONE_ASSIGN_OR_RETURN(std::vector<Target> platforms, database.TargetsTunedFor(key));
  platforms.push_back(PlatformOf(budget));
  std::vector<Measurement> found;
  for (const Target& platform : platforms) {
    HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::Record> records,
                          database.Records(key, platform, {}, vintage));
    for (const autotuner::Record& record : records) {
      absl::StatusOr<Schedule> schedule = ParseSchedule(record.trace, dataflow);
      const std::optional<Resources> cells = ResourcesFromJson(record.detail);
      if (schedule.ok() && cells && record.seconds.size() == 1)
        found.push_back(
            {*std::move(schedule), std::llround(record.seconds[0] / kSecondsOfCycle), *cells});
    }
  }
  return found;
}

absl::Status Keep(const Measurement& measured, const Dataflow& dataflow, const Resources& budget,
                  autotuner::Database& database) {
  const std::string definition = DefinitionOf(dataflow);
  const std::string key = Sha256(definition);
  HONE_RETURN_IF_ERROR(database.AddWorkload(key, definition));
  HONE_ASSIGN_OR_RETURN(const auto selection, database.FindSelection(key, PlatformOf(budget)));
  const double seconds = static_cast<double>(measured.interval) * kSecondsOfCycle;
  const bool has_first = selection && !selection->first_guess.seconds.empty();
  const autotuner::Record record = {
      .trace = ToString(measured.schedule),
      .outcome = autotuner::Outcome::kMeasured,
      .detail = ToJson(measured.cells).dump(),
      .seconds = {seconds},
      .relative_time = has_first ? seconds / selection->first_guess.seconds[0] : 1};
  using enum autotuner::Database::Role;
  const bool is_best = measured.cells.Fits(budget) &&
                       (!has_first || record.relative_time < selection->best.relative_time);
  return database
      .AddRecord(key, PlatformOf(budget), record,
                 is_best ? (has_first ? kBest : kFirstGuess) : kTrial)
      .status();
}

std::optional<MeasuredDesign> FastestThatFits(const Dataflow& dataflow, const Resources& budget,
                                              const std::vector<Measurement>& measurements) {
  const Measurement* best = nullptr;
  for (const Measurement& each : measurements) {
    if (each.cells.Fits(budget) && (best == nullptr || each.interval < best->interval))
      best = &each;
  }
  if (best == nullptr) return std::nullopt;
  return MeasuredDesign{BuildDesign(dataflow, best->schedule), best->interval, best->cells};
}

absl::StatusOr<Measurement> Measure(const Design& design, const std::vector<Inference>& inputs,
                                    const std::vector<Inference>& expected) {
  Measurement measured = {design.schedule};
  const auto simulate = [&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const auto runs, Simulate({{Trial{&design, inputs}}}, {{0}}));
    const auto& [outputs, finishes] = runs[0][0];
    if (outputs != expected) return BugError("the design's outputs are not the reference's");
    measured.interval = finishes.back() - finishes[finishes.size() - 2];
    return absl::OkStatus();
  };
  HONE_RETURN_IF_ERROR(driver::ParallelFor(2, [&](size_t job) -> absl::Status {
    if (job == 0) return simulate();
    HONE_ASSIGN_OR_RETURN(measured.cells, Synthesize(design));
    return absl::OkStatus();
  }));
  return measured;
}

// What the estimate may reach, if it errs as it did for this design.
Resources Allowance(const Resources& budget, const Resources& estimate, const Resources& cells) {
  const auto corrected = [&](double Resources::* kind) {
    return cells.*kind > 0 && estimate.*kind > 0 ? budget.*kind * estimate.*kind / cells.*kind
                                                 : budget.*kind;
  };
  return {corrected(&Resources::dsp), corrected(&Resources::bram), corrected(&Resources::lut)};
}

}  // namespace

absl::StatusOr<ChosenDesign> ChooseDesign(const Dataflow& dataflow, const Resources& budget,
                                          autotuner::Database& database) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Measurement> known,
                        ReadMeasurements(dataflow, budget, database, autotuner::Vintage::kLatest));
  std::optional<MeasuredDesign> recorded = FastestThatFits(dataflow, budget, known);
  Search search(dataflow, budget);
  std::optional<Design> guess = search.Fastest(budget);
  const auto measured =
      guess ? std::ranges::find(known, guess->schedule, &Measurement::schedule) : known.end();
  // The records may all be from a much smaller budget.
  if (recorded &&
      (!guess || measured != known.end() || recorded->design.interval <= guess->interval))
    return ChosenDesign{std::move(recorded->design), recorded->cells};
  if (measured != known.end())
    guess = search.Fastest(Allowance(budget, guess->estimate, measured->cells));
  if (!guess) return search.RefuseBudget(search.Smallest().estimate);
  return ChosenDesign{*std::move(guess)};
}

absl::StatusOr<TunedDesign> TuneDesign(const Dataflow& dataflow, const Resources& budget,
                                       const std::vector<Inference>& inputs,
                                       const std::vector<Inference>& expected,
                                       autotuner::Database& database,
                                       const autotuner::TuneOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  HONE_ASSIGN_OR_RETURN(std::vector<Measurement> known,
                        ReadMeasurements(dataflow, budget, database, autotuner::Vintage::kCurrent));
  Search search(dataflow, budget);
  TunedDesign tuned = {.best = FastestThatFits(dataflow, budget, known)};
  std::set<Schedule> proposed;
  Resources allowance = budget;
  const Design smallest = search.Smallest();
  Resources least = smallest.estimate;
  // No estimate is so far out that this would be worth a synthesis.
  if (!least.Fits({2 * budget.dsp, 2 * budget.bram + 1, 4 * budget.lut}) && !search.Fastest(budget))
    return search.RefuseBudget(least);
  while (!tuned.best || !(options.only_missing || elapsed() >= options.seconds.value_or(INFINITY) ||
                          tuned.trials >= options.trials.value_or(INT64_MAX))) {
    const std::optional<Design> fastest = search.Fastest(allowance);
    const Design& design = fastest ? *fastest : smallest;
    if (!proposed.insert(design.schedule).second) break;
    auto measured = std::ranges::find(known, design.schedule, &Measurement::schedule);
    if (measured == known.end()) {
      absl::StatusOr<Measurement> fresh = Measure(design, inputs, expected);
      tuned.is_stopped = options.stop != nullptr && *options.stop;
      if (tuned.is_stopped) return tuned;  // The signal has ended the tools too.
      HONE_RETURN_IF_ERROR(fresh.status());
      HONE_RETURN_IF_ERROR(Keep(*fresh, dataflow, budget, database));

      ++tuned.trials;
      measured = known.insert(known.end(), *std::move(fresh));
    }
    least = measured->cells;
    allowance = Allowance(budget, design.estimate, measured->cells);
    tuned.best = FastestThatFits(dataflow, budget, known);
  }
  if (!tuned.best) return search.RefuseBudget(least);
  return tuned;
}

}  // namespace hone::hardware
