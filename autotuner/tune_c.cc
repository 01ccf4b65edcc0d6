#include "autotuner/tune_c.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <utility>

#include "autotuner/measure/messages.h"
#include "compiler/driver/parallel.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "runtime/topology.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

using SchedulesForC = std::vector<std::optional<schedule::Trace>>;

bool HasAny(const SchedulesForC& schedules) {
  return std::ranges::any_of(schedules, [](const auto& trace) { return trace.has_value(); });
}

// A chip has little of either, so a schedule may not buy its speed with them.
struct Appetite {
  int64_t tensors = 0;  // Its inputs and outputs, without the constants.
  int64_t ram = 0;      // Beyond those.
  int64_t flash = 0;

  bool IsWithin(const Appetite& guess) const {
    constexpr int64_t kShareOfTensors = 11;
    constexpr int64_t kShareOfWeights = 8;
    return ram <= std::max(guess.ram, tensors / kShareOfTensors) &&
           flash <= guess.flash + guess.flash / kShareOfWeights;
  }
};

std::optional<Appetite> AppetiteOf(const Workload& workload, const schedule::Trace& trace) {
  const absl::StatusOr<schedule::LoweredWorkload> lowered = schedule::Lower(workload, trace);
  if (!lowered.ok()) return std::nullopt;
  Appetite appetite = {.ram = lowered->kernel.scratch_bytes};
  for (const loop::Buffer& buffer : lowered->kernel.buffers) {
    if (!buffer.IsArgument()) break;
    const bool is_weight =
        buffer.scope == loop::BufferScope::kPrepared ||
        (buffer.scope == loop::BufferScope::kInput &&
         workload.tensors[workload.Inputs()[buffer.source]].role == TensorRole::kConstant);
    (is_weight ? appetite.flash
               : (buffer.scope == loop::BufferScope::kShared ? appetite.ram : appetite.tensors)) +=
        buffer.elements.int_value() * ByteWidth(buffer.type);
  }
  return appetite;
}

// Counts have no noise, so the search only climbs: one or two decisions of the best change at a
// time.
class KernelClimb {
 public:
  KernelClimb(const Workload& workload, const Target& target, schedule::Trace guess)
      : workload_(workload),
        target_(target),
        limit_(AppetiteOf(workload, guess).value_or(Appetite())),
        best_(std::move(guess)) {}

  const schedule::Trace& best() const { return best_; }
  int64_t fewest() const { return fewest_; }
  bool HasStalled() const { return misses_ >= kPatience; }

  // `instructions` is 0 for one that failed. Says whether it is the best so far.
  bool Learn(const schedule::Trace& trace, int64_t instructions) {
    tried_.insert(StepsOf(trace));
    ++misses_;
    if (instructions == 0 || (fewest_ != 0 && instructions >= fewest_)) return false;
    best_ =
        schedule::DeriveSchedule(workload_, target_, schedule::ChoicesOf(trace)).value_or(trace);
    best_.steps = trace.steps;
    fewest_ = instructions;
    misses_ = 0;
    return true;
  }

  std::optional<schedule::Trace> Propose(Random& random) {
    constexpr int kAttempts = 60;
    for (int attempt = 0; attempt < kAttempts && !best_.decisions.empty(); ++attempt) {
      schedule::Choices choices = schedule::ChoicesOf(best_);
      for (int change = 0; change <= std::min(attempt / 3, 3); ++change) {
        const schedule::Decision& decision = random.Pick(best_.decisions);
        if (!decision.options.empty()) choices[decision.name] = random.Pick(decision.options);
      }
      absl::StatusOr<schedule::Trace> trace = schedule::DeriveSchedule(workload_, target_, choices);
      if (!trace.ok() || !tried_.insert(StepsOf(*trace)).second) continue;
      if (const std::optional<Appetite> appetite = AppetiteOf(workload_, *trace);
          appetite && appetite->IsWithin(limit_))
        return *std::move(trace);
    }
    return std::nullopt;
  }

 private:
  static constexpr int kPatience = 60;

  static std::string StepsOf(const schedule::Trace& trace) {
    return ToString(schedule::Trace{{}, trace.steps});
  }

  const Workload& workload_;
  const Target& target_;
  Appetite limit_;
  schedule::Trace best_;
  int64_t fewest_ = 0;
  int misses_ = 0;
  std::set<std::string> tried_;
};

class TunerOfC {
 public:
  TunerOfC(const driver::Network& network, std::span<const Array> inputs, const Target& target,
           const driver::Board& board, Database& database, const TuneOptions& options)
      : network_(network),
        graph_(network.graph),
        inputs_(inputs),
        target_(target),
        board_(board),
        database_(database),
        options_(options),
        random_(options.seed) {
    summary_.workloads.resize(graph_.workloads.size());
    for (const passes::WorkloadCall& call : graph_.calls) ++summary_.workloads[call.workload].calls;
  }

  absl::StatusOr<TuneSummary> Run() && {
    HONE_RETURN_IF_ERROR(Start());
    while (!IsOver()) {
      std::vector<SchedulesForC> rounds;
      for (int core = 0; core < runtime::AllowedCpus().topology().cores; ++core) {
        SchedulesForC round = Propose();
        if (HasAny(round)) rounds.push_back(std::move(round));
      }
      if (rounds.empty()) break;
      std::vector<absl::StatusOr<driver::BoardRun>> runs(rounds.size());
      HONE_RETURN_IF_ERROR(driver::ParallelFor(rounds.size(), [&](size_t i) {
        runs[i] = Count(rounds[i]);
        return absl::OkStatus();
      }));
      if (IsStopped()) continue;  // The signal has ended the compilers too.
      for (size_t i = 0; i < rounds.size(); ++i) {
        HONE_RETURN_IF_ERROR(runs[i].status());
        HONE_RETURN_IF_ERROR(Judge(rounds[i], *runs[i]));
      }
      const Verdict totals = Totals();
      if (options_.on_progress)
        options_.on_progress({TunePhase::kSearching, Elapsed(), summary_.trials, 0,
                              totals.untuned_seconds, totals.tuned_seconds});
    }
    summary_.elapsed_seconds = Elapsed();
    if (!IsStopped()) summary_.verdict = Totals();
    return std::move(summary_);
  }

 private:
  double Elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  bool IsStopped() const { return options_.stop != nullptr && *options_.stop; }

  bool IsOver() {
    summary_.end = options_.stop_early ? TuneEnd::kConverged : TuneEnd::kExhausted;
    const TuneEnd unspent = summary_.end;
    if (options_.trials && proposed_ >= *options_.trials) summary_.end = TuneEnd::kTrialsSpent;
    if (options_.seconds && Elapsed() >= *options_.seconds) summary_.end = TuneEnd::kTimeSpent;
    if (IsStopped()) summary_.end = TuneEnd::kStopped;
    return summary_.end != unspent;
  }

  Verdict Totals() const {
    Verdict totals;
    for (const WorkloadSummary& workload : summary_.workloads) {
      totals.untuned_seconds += static_cast<double>(workload.calls) * workload.untuned_seconds;
      totals.tuned_seconds += static_cast<double>(workload.calls) * workload.tuned_seconds;
    }
    return totals;
  }

  absl::StatusOr<driver::BoardRun> Count(const SchedulesForC& schedules) const {
    HONE_ASSIGN_OR_RETURN(
        const driver::EmbeddedC code,
        driver::CompileToC(network_, target_, {.schedules = schedules, .is_watched = true}));
    return board_.Run(code, inputs_);
  }

  // Plain loops give the right answers. The guesses come next, and then what earlier runs found.
  absl::Status Start() {
    HONE_ASSIGN_OR_RETURN(reference_,
                          Count(SchedulesForC(graph_.workloads.size(), schedule::Trace())));
    HONE_ASSIGN_OR_RETURN(recorded_, RecordedSchedulesForC(database_, graph_, target_));
    SchedulesForC guesses;
    for (const Workload& workload : graph_.workloads) {
      HONE_RETURN_IF_ERROR(database_.AddWorkload(WorkloadKey(workload), ToString(workload)));
      guesses.emplace_back(
          climbs_.emplace_back(workload, target_, driver::GuessScheduleForC(workload, target_))
              .best());
    }
    HONE_ASSIGN_OR_RETURN(const driver::BoardRun guessed, Count(guesses));
    HONE_RETURN_IF_ERROR(Judge(guesses, guessed));
    if (!summary_.failures.empty())
      return BugError("the untuned C gives another answer than plain loops");
    if (HasAny(recorded_)) {
      HONE_ASSIGN_OR_RETURN(const driver::BoardRun earlier, Count(recorded_));
      HONE_RETURN_IF_ERROR(Judge(recorded_, earlier));
    }
    summary_.trials = 0;
    return absl::OkStatus();
  }

  SchedulesForC Propose() {
    SchedulesForC round(climbs_.size());
    for (size_t i = 0; i < round.size() && proposed_ < options_.trials.value_or(INT64_MAX); ++i) {
      if ((options_.only_missing && recorded_[i]) ||
          (options_.stop_early && climbs_[i].HasStalled()))
        continue;
      round[i] = climbs_[i].Propose(random_);
      proposed_ += round[i] ? 1 : 0;
    }
    return round;
  }

  // Empty if the step gave what plain loops give.
  std::string Mismatch(size_t step, const driver::BoardRun& run) const {
    const Workload& workload = graph_.workloads[graph_.calls[step].workload];
    for (size_t i = 0; const std::string& expected : reference_.steps[step].outputs) {
      std::string problem =
          CompareOutput(workload.tensors[workload.Outputs()[i]].type, run.steps[step].outputs[i],
                        expected, target_.Tolerance());
      if (!problem.empty()) return problem;
      ++i;
    }
    return "";
  }

  // What follows a wrong step proves nothing.
  absl::Status Judge(SchedulesForC round, const driver::BoardRun& run) {
    for (size_t step = 0; step < graph_.calls.size(); ++step) {
      const int index = graph_.calls[step].workload;
      const std::string mismatch = Mismatch(step, run);
      if (const std::optional<schedule::Trace> trace = std::exchange(round[index], std::nullopt))
        HONE_RETURN_IF_ERROR(Keep(
            index, *trace,
            mismatch.empty() ? std::max<int64_t>(run.steps[step].instructions, 1) : 0, mismatch));
      if (!mismatch.empty()) break;
    }
    return absl::OkStatus();
  }

  absl::Status Keep(int index, const schedule::Trace& trace, int64_t instructions,
                    const std::string& mismatch) {
    WorkloadSummary& workload = summary_.workloads[index];
    const double seconds = static_cast<double>(instructions) * kSecondsOfInstruction;
    const bool is_guess = workload.untuned_seconds == 0;
    const bool is_best = climbs_[index].Learn(trace, instructions);
    if (is_guess) workload.untuned_seconds = seconds;
    if (is_best) workload.tuned_seconds = seconds;
    ++workload.trials;
    ++summary_.trials;
    Record record = {
        .trace = ToString(trace), .outcome = Outcome::kWrongAnswer, .detail = mismatch};
    if (instructions == 0) {
      ++summary_.failures[Outcome::kWrongAnswer];
    } else {
      record.outcome = Outcome::kMeasured;
      record.seconds = {seconds};
      record.relative_time = seconds / workload.untuned_seconds;
    }
    // A guess would take the place of an earlier run's best.
    if (is_guess && recorded_[index]) return absl::OkStatus();
    using enum Database::Role;
    return database_
        .AddRecord(WorkloadKey(graph_.workloads[index]), target_, record,
                   is_best ? (is_guess ? kFirstGuess : kBest) : kTrial)
        .status();
  }

  const driver::Network& network_;
  const passes::KernelGraph& graph_;
  std::span<const Array> inputs_;
  const Target& target_;
  const driver::Board& board_;
  Database& database_;
  const TuneOptions& options_;
  Random random_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  driver::BoardRun reference_;
  SchedulesForC recorded_;
  std::vector<KernelClimb> climbs_;
  int64_t proposed_ = 0;
  TuneSummary summary_;
};

}  // namespace

absl::StatusOr<SchedulesForC> RecordedSchedulesForC(Database& database,
                                                    const passes::KernelGraph& graph,
                                                    const Target& target) {
  SchedulesForC schedules;
  for (const Workload& workload : graph.workloads) {
    std::optional<schedule::Trace>& found = schedules.emplace_back();
    const std::string key = WorkloadKey(workload);
    HONE_ASSIGN_OR_RETURN(const std::optional<Selection> selection,
                          database.FindSelection(key, target, Vintage::kLatest));
    HONE_ASSIGN_OR_RETURN(const std::set<std::string> failed, database.FailedTraces(key, target));
    const Record* record = selection ? selection->Choose(/*tuned=*/true, failed) : nullptr;
    if (record == nullptr) continue;
    absl::StatusOr<schedule::Trace> trace = schedule::ParseTrace(record->trace);
    if (trace.ok() && schedule::Lower(workload, *trace).ok()) found = *std::move(trace);
  }
  return schedules;
}

absl::StatusOr<TuneSummary> TuneC(const driver::Network& network, std::span<const Array> inputs,
                                  const Target& target, const driver::Board& board,
                                  Database& database, const TuneOptions& options) {
  return TunerOfC(network, inputs, target, board, database, options).Run();
}

}  // namespace hone::autotuner
