#include "autotuner/workload_tuner.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "autotuner/measure/race.h"
#include "compiler/driver/parallel.h"
#include "compiler/schedule/trace.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// Each earlier record that teaches the cost model has to be lowered again.
constexpr size_t kMaxLessons = 96;
// Keeps each winner ranked ahead of the one that it beat.
constexpr double kLeastImprovement = 0.998;
// Smaller gains must add up to this before they count against stopping early.
constexpr double kGainOfNote = 0.98;
// The playoff applies none, and asks for a gain of 1%.
constexpr double kLargestHandicapOfRivals = 1.01;

// How the candidate failed, if `status` blames it. See Measurer.
std::optional<Outcome> FailureOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kAborted:
      return Outcome::kCrash;
    case absl::StatusCode::kDeadlineExceeded:
      return Outcome::kTimeout;
    case absl::StatusCode::kDataLoss:
      return Outcome::kWrongAnswer;
    case absl::StatusCode::kInternal:
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kUnimplemented:
      return Outcome::kCompileError;
    default:
      return std::nullopt;
  }
}

double SlowdownOnDistantCores(const loop::Cost& cost) {
  return 1 + cost.distant_seconds / cost.seconds;
}

bool HasTrials(const std::vector<Record>& records) {
  return std::ranges::any_of(
      records, [](const Record& record) { return record.outcome != Outcome::kGuessed; });
}

absl::StatusOr<Candidate> ReplayRecord(const SearchSpace& space, const Record& record) {
  HONE_ASSIGN_OR_RETURN(schedule::Trace trace, schedule::ParseTrace(record.trace));
  HONE_ASSIGN_OR_RETURN(loop::Cost cost, space.Estimate(trace));
  if (!(record.relative_time > 0)) return InvalidError("the record has no time");
  return Candidate{std::move(trace), std::move(cost)};
}

}  // namespace

WorkloadTuner::WorkloadTuner(int number, TuningTask task, const TuningContext& context,
                             TuneSummary& summary)
    : number_(number), task_(std::move(task)), context_(context), run_summary_(summary) {}

absl::Status WorkloadTuner::ReadRecords() {
  HONE_ASSIGN_OR_RETURN(selection_, context_.database.FindSelection(task_.key, context_.target));
  if (!selection_) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(history_, context_.database.Records(task_.key, context_.target));
  KeepComparable(selection_->first_guess, history_);
  return absl::OkStatus();
}

bool WorkloadTuner::ReplayRecords() {
  const SearchSpace& space = *task_.space;
  if (!selection_) return false;
  absl::StatusOr<Candidate> guess = ReplayRecord(space, selection_->first_guess);
  absl::StatusOr<Candidate> best = ReplayRecord(space, selection_->best);
  if (!guess.ok() || !best.ok()) return false;
  guess_trace_ = std::move(guess->trace);
  best_ = selection_->best;
  best_trace_ = std::move(best->trace);
  best_on_distant_cores_ = SlowdownOnDistantCores(best->cost);
  const size_t stride = history_.size() / kMaxLessons + 1;
  for (size_t i = 0; i < history_.size() && !context_.budget.Interrupted(); i += stride) {
    if (absl::StatusOr<Candidate> old = ReplayRecord(space, history_[i]); old.ok()) {
      lessons_.emplace_back(std::move(old->cost), history_[i].relative_time);
    }
  }
  return true;
}

absl::Status WorkloadTuner::Replay() {
  const bool replays = ReplayRecords();
  was_recorded_ = replays || task_.is_served;
  if (!replays) {
    selection_.reset();
    history_.clear();
  }
  if (HasTrials(history_)) return absl::OkStatus();  // The other guesses were its first trials.
  absl::StatusOr<std::vector<schedule::Trace>> guesses = task_.space->Guesses();
  if (!guesses.ok()) return At(task_.name, guesses.status());
  for (schedule::Trace& guess : *guesses) {
    absl::StatusOr<loop::Cost> cost = task_.space->Estimate(guess);
    if (!cost.ok()) return At(task_.name, cost.status());
    if (!best_.trace.empty()) {
      task_.search->AddRival({std::move(guess), *std::move(cost)});
      continue;
    }
    best_.trace = ToString(guess);
    best_.outcome = Outcome::kGuessed;
    best_.relative_time = 1;
    best_trace_ = guess_trace_ = std::move(guess);
    best_on_distant_cores_ = SlowdownOnDistantCores(*cost);
    lessons_.emplace_back(*std::move(cost), 1);
  }
  return absl::OkStatus();
}

absl::Status WorkloadTuner::AdoptLateRecords() {
  HONE_RETURN_IF_ERROR(ReadRecords());
  std::vector<std::pair<loop::Cost, double>> own_lessons = std::exchange(lessons_, {});
  if (ReplayRecords()) return absl::OkStatus();
  selection_.reset();
  history_.clear();
  lessons_ = std::move(own_lessons);
  return absl::OkStatus();
}

absl::Status WorkloadTuner::Resume() {
  if (!selection_) HONE_RETURN_IF_ERROR(AdoptLateRecords());
  if (!selection_) {
    HONE_RETURN_IF_ERROR(context_.database.AddWorkload(task_.key, task_.definition));
    HONE_ASSIGN_OR_RETURN(best_.id, context_.database.AddRecord(task_.key, context_.target, best_,
                                                                Database::Role::kFirstGuess));
  }
  first_guess_id_ = selection_ ? selection_->first_guess.id : best_.id;
  // The check comes before any trial.
  guess_is_checked_ = HasTrials(history_);
  for (const Record& record : std::exchange(history_, {})) {
    const bool failed = IsFailure(record.outcome);
    if (record.trace != selection_->first_guess.trace) {
      ++earlier_trials_;
    } else if (failed) {
      guess_is_wrong_ = true;
    }
    if (const absl::StatusOr<schedule::Trace> trace = schedule::ParseTrace(record.trace);
        trace.ok()) {
      task_.search->Observe(*trace, failed ? std::nullopt : std::optional(record.relative_time),
                            /*is_incumbent=*/false);
      if (!failed) finalists_.Add(*trace, record.relative_time);
    }
  }
  finalists_.Add(guess_trace_, 1);
  if (guess_is_wrong_ && !corrected()) was_recorded_ = false;
  run_summary_.earlier_trials += earlier_trials_;
  task_.search->Observe(best_trace_, best_.relative_time, /*is_incumbent=*/true);
  for (const auto& [cost, time] : std::exchange(lessons_, {})) {
    context_.model.Learn(number_, cost, time);
  }
  return absl::OkStatus();
}

void WorkloadTuner::BuildIncumbent() { incumbent_ = task_.measurer->Build(best_trace_); }

absl::Status WorkloadTuner::TimeIncumbent() {
  if (!incumbent_.ok()) return GiveUp(incumbent_.status());
  const absl::StatusOr<PairedTimes> times =
      task_.measurer->Time(*incumbent_, *incumbent_, {.pairs = 3, .seconds = 0.004});
  if (!times.ok()) return GiveUpOnIncumbent(times.status());
  untuned_seconds_ =
      std::min(Quantile(times->candidate), Quantile(times->incumbent)) / best_.relative_time;
  time_at_gain_ = best_.relative_time;
  open_ = true;
  return absl::OkStatus();
}

absl::Status WorkloadTuner::CheckFirstGuess(Lanes& lanes) {
  absl::Status status = lanes.Unlocked([&] { return task_.measurer->Check(*incumbent_); });
  if (!status.ok() && !absl::IsDataLoss(status)) return GiveUpOnIncumbent(status);
  guess_is_checked_ = true;
  if (status.ok()) return status;
  guess_is_wrong_ = true;
  run_summary_.warnings.push_back(absl::StrCat(
      task_.name,
      ": the untuned kernel differs from its definition on random data: ", status.message()));
  Record record;
  record.trace = best_.trace;
  return RecordFailure(std::move(record), Outcome::kWrongAnswer, status);
}

absl::Status WorkloadTuner::RunRound(const ProposalRequest& request, Lanes& lanes,
                                     const std::function<void()>& after_trial) {
  if (!guess_is_checked_) HONE_RETURN_IF_ERROR(CheckFirstGuess(lanes));
  if (!open_) return absl::OkStatus();
  const double start = context_.budget.Elapsed();
  const double time_before = best_.relative_time;
  HONE_ASSIGN_OR_RETURN(const std::vector<Candidate> candidates,
                        lanes.Unlocked([&] { return task_.search->Propose(request); }));
  if (candidates.empty()) open_ = false;

  // All are built before any is timed, so that the timing has the machine to itself.
  std::vector<absl::StatusOr<Program>> programs(candidates.size());
  const auto build = [&](size_t i) {
    if (context_.budget.Interrupted()) return absl::CancelledError();
    programs[i] = task_.measurer->Build(candidates[i].trace);
    return absl::OkStatus();
  };
  HONE_RETURN_IF_ERROR(
      lanes.Unlocked([&] { return driver::ParallelFor(candidates.size(), build); }));
  HONE_RETURN_IF_ERROR(lanes.OnMachine([&]() -> absl::Status {
    for (size_t i = 0; i < candidates.size() && open_ && !context_.budget.End(); ++i) {
      HONE_RETURN_IF_ERROR(Try(candidates[i], std::move(programs[i]), lanes));
      after_trial();
    }
    return absl::OkStatus();
  }));
  search_seconds_ += context_.budget.Elapsed() - start;
  recent_gain_ = (recent_gain_ + std::max(0.0, 1 - best_.relative_time / time_before)) / 2;
  // A right answer that replaces a wrong one may be slower.
  if (best_.relative_time < kGainOfNote * time_at_gain_ || best_.relative_time > time_at_gain_ ||
      (guess_is_wrong_ && !corrected())) {
    trials_at_gain_ = trials_;
    time_at_gain_ = best_.relative_time;
  }
  return absl::OkStatus();
}

// Threads that share a cache now may not later, above all in a virtual machine. A long search would
// otherwise trade a fifth of the speed there for a few percent here.
double WorkloadTuner::Handicap(const loop::Cost& cost) const {
  return std::max(SlowdownOnDistantCores(cost) / best_on_distant_cores_, 1.0);
}

absl::StatusOr<bool> WorkloadTuner::Measure(const Program& program, double handicap,
                                            Record& record) {
  HONE_ASSIGN_OR_RETURN(RaceResult race, Race(*task_.measurer, program, *incumbent_, handicap));
  record.seconds = std::move(race.times.candidate);
  record.incumbent_seconds = std::move(race.times.incumbent);
  record.incumbent = best_.id;
  // Any right answer beats a wrong one.
  const bool wins = race.won || (guess_is_wrong_ && !corrected());
  if (wins) HONE_RETURN_IF_ERROR(task_.measurer->Check(program));
  record.outcome = Outcome::kMeasured;
  record.relative_time = best_.relative_time * race.ratio;
  if (race.won && improvement() != nullptr) {
    // Winners' ratios flatter them, so a chain of several would drift.
    HONE_ASSIGN_OR_RETURN(const double ratio, RatioToFirstGuess(program));
    record.relative_time = std::min(ratio, best_.relative_time * kLeastImprovement);
  }
  return wins;
}

absl::StatusOr<double> WorkloadTuner::RatioToFirstGuess(const Program& program) {
  if (!guess_) {
    HONE_ASSIGN_OR_RETURN(guess_, task_.measurer->Build(guess_trace_));
  }
  HONE_ASSIGN_OR_RETURN(const PairedTimes times,
                        task_.measurer->Time(program, *guess_, {.pairs = 9, .seconds = 0.01}));
  return times.RatioQuantile();
}

absl::Status WorkloadTuner::Try(const Candidate& candidate, absl::StatusOr<Program> program,
                                Lanes& lanes) {
  Record record;
  record.trace = ToString(candidate.trace);
  context_.budget.CountTrial();
  const double handicap = Handicap(candidate.cost);
  const absl::StatusOr<bool> wins =
      program.ok() ? lanes.Unlocked([&] { return Measure(*program, handicap, record); })
                   : program.status();
  const std::optional<Outcome> failure = FailureOf(wins.status());
  if (!wins.ok() && !failure) {
    context_.budget.RefundTrial();
    return GiveUp(wins.status());
  }
  ++trials_;
  if (failure) {
    task_.search->Observe(candidate.trace, std::nullopt, /*is_incumbent=*/false);
    return RecordFailure(std::move(record), *failure, wins.status());
  }
  task_.search->Observe(candidate.trace, record.relative_time, *wins);
  context_.model.Learn(number_, candidate.cost, record.relative_time);
  finalists_.Add(candidate.trace, record.relative_time);
  HONE_ASSIGN_OR_RETURN(record.id, context_.database.AddRecord(
                                       task_.key, context_.target, record,
                                       *wins ? Database::Role::kBest : Database::Role::kTrial));
  if (*wins) {
    best_ = std::move(record);
    best_trace_ = candidate.trace;
    best_on_distant_cores_ = SlowdownOnDistantCores(candidate.cost);
    incumbent_ = std::move(program);
  }
  return absl::OkStatus();
}

std::vector<schedule::Trace> WorkloadTuner::Rivals() const {
  // Where one schedule was wrong, others that have not been checked are suspect.
  if (trials_ == 0 || guess_is_wrong_) return {};
  std::vector<schedule::Trace> rivals = finalists_.RivalsOf(best_trace_, best_.relative_time);
  std::erase_if(rivals, [&](const schedule::Trace& rival) {
    const absl::StatusOr<loop::Cost> cost = task_.space->Estimate(rival);
    return !cost.ok() || Handicap(*cost) > kLargestHandicapOfRivals;
  });
  return rivals;
}

std::optional<schedule::Trace> WorkloadTuner::RivalThatKeepsRows() const {
  if (trials_ == 0 || guess_is_wrong_) return std::nullopt;
  absl::StatusOr<schedule::Trace> trace = task_.space->KeepRowsOnCores(best_trace_);
  if (!trace.ok() || trace->steps == best_trace_.steps) return std::nullopt;
  return *std::move(trace);
}

absl::StatusOr<bool> WorkloadTuner::CheckRival(const schedule::Trace& trace) {
  const absl::StatusOr<Program> program = task_.measurer->Build(trace);
  const absl::Status status = program.ok() ? task_.measurer->Check(*program) : program.status();
  if (status.ok()) return true;
  const std::optional<Outcome> failure = FailureOf(status);
  HONE_RETURN_IF_ERROR(failure ? RecordFailure({.trace = ToString(trace)}, *failure, status)
                               : GiveUp(status));
  return false;
}

absl::Status WorkloadTuner::Promote(const schedule::Trace& trace, PairedTimes times) {
  const double ratio = times.RatioQuantile();
  for (std::vector<double>* side : {&times.candidate, &times.incumbent}) {
    for (double& seconds : *side) seconds /= static_cast<double>(task_.calls);
  }
  Record record = {.trace = ToString(trace),
                   .outcome = Outcome::kMeasured,
                   .seconds = std::move(times.candidate),
                   .incumbent_seconds = std::move(times.incumbent),
                   .incumbent = best_.id,
                   .relative_time = best_.relative_time * ratio};
  context_.budget.CountTrial();
  ++trials_;
  HONE_ASSIGN_OR_RETURN(record.id, context_.database.AddRecord(task_.key, context_.target, record,
                                                               Database::Role::kBest));
  best_ = std::move(record);
  best_trace_ = trace;
  return absl::OkStatus();
}

absl::Status WorkloadTuner::RecordFailure(Record record, Outcome outcome,
                                          const absl::Status& cause) {
  ++run_summary_.failures[outcome];
  record.outcome = outcome;
  record.detail = cause.message();
  return context_.database.AddRecord(task_.key, context_.target, record, Database::Role::kTrial)
      .status();
}

absl::Status WorkloadTuner::GiveUp(const absl::Status& cause) {
  if (!FailureOf(cause) && !absl::IsUnavailable(cause) && !absl::IsResourceExhausted(cause)) {
    return cause;
  }
  open_ = false;
  run_summary_.warnings.push_back(absl::StrCat(task_.name, ": not tuned: ", cause.message()));
  return absl::OkStatus();
}

absl::Status WorkloadTuner::GiveUpOnIncumbent(const absl::Status& cause) {
  if (FailureOf(cause) == Outcome::kCrash && improvement() == nullptr)
    HONE_RETURN_IF_ERROR(RecordFailure({.trace = best_.trace}, Outcome::kCrash, cause));
  return GiveUp(cause);
}

Prospect WorkloadTuner::prospect() const {
  return {.open = open_,
          .calls = task_.calls,
          .flops = task_.flops,
          .seconds = summary().tuned_seconds,
          .trials = earlier_trials_ + trials_,
          .recent_gain = recent_gain_,
          .seconds_per_trial = trials_ > 0 ? search_seconds_ / static_cast<double>(trials_) : 0,
          .fruitless_trials = trials_ - trials_at_gain_};
}

WorkloadSummary WorkloadTuner::summary() const {
  return {.calls = task_.calls,
          .trials = trials_,
          .untuned_seconds = untuned_seconds_,
          .tuned_seconds = untuned_seconds_ * best_.relative_time};
}

}  // namespace hone::autotuner
