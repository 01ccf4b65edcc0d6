// The trials of one workload: what was tried, what is best, and the next round.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "autotuner/allocation.h"
#include "autotuner/budget.h"
#include "autotuner/cost_model/cost_model.h"
#include "autotuner/database/database.h"
#include "autotuner/database/record.h"
#include "autotuner/finalists.h"
#include "autotuner/lanes.h"
#include "autotuner/measure/measurer.h"
#include "autotuner/search/search.h"
#include "autotuner/search/search_space.h"
#include "autotuner/tuning.h"
#include "compiler/target/target.h"

namespace hone::autotuner {

struct TuningTask {
  std::string key;
  std::string definition;
  std::string name;  // For messages.
  int64_t calls = 0;
  double flops = 0;
  bool is_served = false;  // Whether a record of its own applies, even one of another version.
  std::unique_ptr<SearchSpace> space;
  std::unique_ptr<Search> search;
  std::unique_ptr<Measurer> measurer;
};

// What the workloads of one run share.
struct TuningContext {
  const Target& target;
  Database& database;
  CostModel& model;
  Budget& budget;
};

class WorkloadTuner {
 public:
  // `number` names the workload to the cost model. Failures and warnings go to `summary`.
  WorkloadTuner(int number, TuningTask task, const TuningContext& context, TuneSummary& summary);

  // The steps before the first round, in order. Those marked "parallel" touch nothing shared, so
  // several workloads may take them at once.
  absl::Status ReadRecords();
  absl::Status Replay();  // Parallel.
  absl::Status Resume();  // Afterwards the database has a selection for the workload.
  void BuildIncumbent();  // Parallel.
  absl::Status TimeIncumbent();

  // Proposes, builds, races and records up to `request.count` candidates.
  absl::Status RunRound(const ProposalRequest& request, Lanes& lanes,
                        const std::function<void()>& after_trial);

  // After the last round: the finalists that might beat the best schedule in the network.
  std::vector<schedule::Trace> Rivals() const;
  // The best schedule with each thread on its own rows, if that is another one. Parallel.
  std::optional<schedule::Trace> RivalThatKeepsRows() const;
  // Whether it gives the right answer. A wrong one is recorded.
  absl::StatusOr<bool> CheckRival(const schedule::Trace& trace);
  // Makes it the best, given the times of all its calls in the network, and those of the best's.
  absl::Status Promote(const schedule::Trace& trace, PairedTimes times);

  bool was_recorded() const { return was_recorded_; }
  Prospect prospect() const;
  WorkloadSummary summary() const;
  // The best schedule, if it has beaten the first guess.
  const schedule::Trace* improvement() const {
    return best_.id == first_guess_id_ ? nullptr : &best_trace_;
  }
  // Whether the first guess gave a wrong answer, and another schedule gives the right one.
  bool corrected() const { return guess_is_wrong_ && improvement() != nullptr; }

 private:
  // False if there is no selection, or it no longer replays.
  bool ReplayRecords();
  // Another tuner may have begun the workload while this one guessed. Their times compare only if
  // both have the same first guess.
  absl::Status AdoptLateRecords();
  absl::Status CheckFirstGuess(Lanes& lanes);
  absl::Status Try(const Candidate& candidate, absl::StatusOr<Program> program, Lanes& lanes);
  // Fills in the record's timings, and says whether the program is the new best.
  absl::StatusOr<bool> Measure(const Program& program, double handicap, Record& record);
  // What a schedule of this cost must gain on the best one, for passing more data between cores.
  double Handicap(const loop::Cost& cost) const;
  absl::StatusOr<double> RatioToFirstGuess(const Program& program);
  absl::Status RecordFailure(Record record, Outcome outcome, const absl::Status& cause);
  // Closes the workload if `cause` concerns only it, and otherwise returns `cause`.
  absl::Status GiveUp(const absl::Status& cause);
  // The same, and if the first guess has crashed, the database says so from now on.
  absl::Status GiveUpOnIncumbent(const absl::Status& cause);

  int number_;
  TuningTask task_;
  TuningContext context_;
  TuneSummary& run_summary_;

  // Between ReadRecords and Resume.
  std::optional<Selection> selection_;
  std::vector<Record> history_;
  std::vector<std::pair<loop::Cost, double>> lessons_;

  int64_t first_guess_id_ = 0;
  schedule::Trace guess_trace_;
  std::optional<Program> guess_;  // Built when it is first needed.
  bool guess_is_checked_ = false;
  bool guess_is_wrong_ = false;
  Record best_;
  schedule::Trace best_trace_;
  double best_on_distant_cores_ = 1;  // Its estimated slowdown there.
  absl::StatusOr<Program> incumbent_ = absl::CancelledError("not built yet");
  Finalists finalists_;

  bool was_recorded_ = false;
  bool open_ = false;
  double untuned_seconds_ = 0;
  int64_t earlier_trials_ = 0;
  int64_t trials_ = 0;
  double search_seconds_ = 0;
  double recent_gain_ = 0;
  // After the last gain of note.
  int64_t trials_at_gain_ = 0;
  double time_at_gain_ = 1;
};

}  // namespace hone::autotuner
