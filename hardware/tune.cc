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

// A record's counts hold for any budget, so that is no part of its platform.
Target VerilogTarget() { return {.cpu = "verilog"}; }

// Weights change the cells only through their ranges, so those are part of the key.
std::string DefinitionOf(const Dataflow& dataflow) {
  std::string text = ToString(dataflow);
  for (const Weights& weights : dataflow.constants)
    absl::StrAppend(&text, "weights ", weights.values.size(), " ", weights.range.SignedBits(),
                    "\n");
  return text;
}

struct Measurement {
  Schedule schedule;
  int64_t interval = 0;
  Resources cells;
};

absl::StatusOr<std::vector<Measurement>> ReadMeasurements(const Dataflow& dataflow,
                                                          autotuner::Database& database) {
  HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::Record> records,
                        database.Records(Sha256(DefinitionOf(dataflow)), VerilogTarget()));
  std::vector<Measurement> found;
  for (const autotuner::Record& record : records) {
    absl::StatusOr<Schedule> schedule = ParseSchedule(record.trace, dataflow);
    const std::optional<Resources> cells = ResourcesFromJson(record.detail);
    if (schedule.ok() && cells && record.seconds.size() == 1)
      found.push_back(
          {*std::move(schedule), std::llround(record.seconds[0] / kSecondsOfCycle), *cells});
  }
  return found;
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
  HONE_ASSIGN_OR_RETURN(const std::vector<Measurement> known, ReadMeasurements(dataflow, database));
  std::optional<MeasuredDesign> recorded = FastestThatFits(dataflow, budget, known);
  Search search(dataflow, budget);
  std::optional<Design> guess = search.Fastest(budget);
  const auto measured =
      guess ? std::ranges::find(known, guess->schedule, &Measurement::schedule) : known.end();
  // The records may all be from a much smaller budget.
  if (recorded &&
      (!guess || measured != known.end() || recorded->design.interval <= guess->interval))
    return ChosenDesign{std::move(recorded->design), true};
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
  const std::string definition = DefinitionOf(dataflow);
  HONE_ASSIGN_OR_RETURN(std::vector<Measurement> known, ReadMeasurements(dataflow, database));
  Search search(dataflow, budget);
  TunedDesign tuned = {.best = FastestThatFits(dataflow, budget, known)};
  std::set<Schedule> proposed;
  Resources allowance = budget;
  Resources least = search.Smallest().estimate;
  // No estimate is so far out that this would be worth a synthesis.
  if (!least.Fits({2 * budget.dsp, 2 * budget.bram + 1, 4 * budget.lut}) && !search.Fastest(budget))
    return search.RefuseBudget(least);
  while (!tuned.best || !(options.only_missing || elapsed() >= options.seconds.value_or(INFINITY) ||
                          tuned.trials >= options.trials.value_or(INT64_MAX))) {
    const Design design = search.Fastest(allowance).value_or(search.Smallest());
    if (!proposed.insert(design.schedule).second) break;
    auto measured = std::ranges::find(known, design.schedule, &Measurement::schedule);
    if (measured == known.end()) {
      absl::StatusOr<Measurement> fresh = Measure(design, inputs, expected);
      tuned.is_stopped = options.stop != nullptr && *options.stop;
      if (tuned.is_stopped) return tuned;  // The signal has ended the tools too.
      HONE_RETURN_IF_ERROR(fresh.status());
      HONE_RETURN_IF_ERROR(database.AddWorkload(Sha256(definition), definition));
      const autotuner::Record record = {
          .trace = ToString(design.schedule),
          .outcome = autotuner::Outcome::kMeasured,
          .detail = ToJson(fresh->cells).dump(),
          .seconds = {static_cast<double>(fresh->interval) * kSecondsOfCycle},
          .relative_time = 1};
      HONE_RETURN_IF_ERROR(database
                               .AddRecord(Sha256(definition), VerilogTarget(), record,
                                          autotuner::Database::Role::kTrial)
                               .status());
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
