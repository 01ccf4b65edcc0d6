#include "tools/ranker/efficiency.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "autotuner/cost_model/cost_model.h"
#include "autotuner/measure/kernel_measurer.h"
#include "autotuner/measure/race.h"
#include "autotuner/search/prediction.h"
#include "autotuner/search/rule_space.h"
#include "autotuner/search/search.h"
#include "support/status.h"
#include "tools/ranker/surveyor.h"

namespace hone::ranker {
namespace {

constexpr double kNear = 1.05;
// The size of a survey. A run of the tuner that does not arrive counts as this many, and random
// search as its survey's size, although it would need more.
constexpr int kMostTrials = 200;
constexpr int kRoundSize = 6;
constexpr double kLeastShare = 0.02;  // Of its network's time, for a workload to count.
constexpr autotuner::Effort kCarefully = {.pairs = 25, .seconds = 0.03};

// One workload, and its best known schedule.
class Course {
 public:
  Course(const Survey& survey, rpc::Device& device)
      : survey_(survey),
        space_(survey.workload, survey.target),
        measurer_(autotuner::MakeKernelMeasurer(survey.workload, survey.target, device,
                                                {.weights_in_l3 = survey.weights_in_l3})) {}

  absl::Status Prepare(autotuner::Database& tuned, const autotuner::Ranker& pretrained) {
    HONE_ASSIGN_OR_RETURN(const std::optional<autotuner::Selection> selection,
                          tuned.FindSelection(WorkloadKey(survey_.workload), survey_.target));
    if (!selection) return InvalidError(survey_.network, " has not been tuned on this machine");
    HONE_ASSIGN_OR_RETURN(best_, Build(selection->best.trace));
    HONE_ASSIGN_OR_RETURN(
        autotuner::Program drawn,
        Build(std::ranges::min(survey_.random, {}, &autotuner::TimedTrace::time).trace));
    HONE_ASSIGN_OR_RETURN(const double drawn_time, TimeAgainstBest(drawn));
    if (drawn_time < 1) best_ = std::move(drawn);
    HONE_ASSIGN_OR_RETURN(const autotuner::Program reference, Build(survey_.reference));
    HONE_ASSIGN_OR_RETURN(reference_time_, TimeAgainstBest(reference));
    HONE_ASSIGN_OR_RETURN(guesses_, autotuner::PredictSchedules(space_, pretrained));
    return absl::OkStatus();
  }

  auto RandomHits() const {
    return std::ranges::count_if(survey_.random, [&](const autotuner::TimedTrace& trial) {
      return trial.time * reference_time_ <= kNear;
    });
  }

  // The mean over all orders: k hits cut n schedules into k + 1 runs of like length.
  double RandomTrials() const {
    const auto hits = RandomHits();
    const auto count = static_cast<double>(survey_.random.size());
    return hits == 0 ? count : (count + 1) / static_cast<double>(hits + 1);
  }

  // The first guess counts as a trial.
  absl::StatusOr<int> GuidedTrials(autotuner::CostModel& model, int number, uint64_t seed) {
    autotuner::OptionLedger ledger;
    const std::unique_ptr<autotuner::Search> search =
        autotuner::MakeGuidedSearch(space_, model, seed, &ledger);
    for (const schedule::Trace& guess : guesses_) {
      HONE_ASSIGN_OR_RETURN(loop::Cost cost, space_.Estimate(guess));
      if (&guess == guesses_.data()) model.Learn(number, cost, 1);
      search->AddRival({guess, std::move(cost)});
    }
    search->Observe(guesses_[0], 1, /*is_incumbent=*/true);
    HONE_ASSIGN_OR_RETURN(autotuner::Program incumbent, measurer_->Build(guesses_[0]));
    HONE_ASSIGN_OR_RETURN(double distance, TimeAgainstBest(incumbent));
    double incumbent_time = 1;
    int trials = 1;
    while (distance > kNear && trials < kMostTrials) {
      HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::Candidate> candidates,
                            search->Propose({.count = kRoundSize}));
      if (candidates.empty()) break;
      HONE_ASSIGN_OR_RETURN(std::vector<autotuner::Program> programs,
                            BuildAll(*measurer_, candidates));
      for (size_t i = 0; i < candidates.size() && distance > kNear; ++i, ++trials) {
        HONE_ASSIGN_OR_RETURN(const autotuner::RaceResult race,
                              autotuner::Race(*measurer_, programs[i], incumbent));
        const double time = incumbent_time * race.ratio;
        search->Observe(candidates[i].trace, time, race.won);
        model.Learn(number, candidates[i].cost, time);
        if (!race.won) continue;
        incumbent = std::move(programs[i]);
        incumbent_time = time;
        HONE_ASSIGN_OR_RETURN(distance, TimeAgainstBest(incumbent));
      }
    }
    return distance > kNear ? kMostTrials : std::min(trials, kMostTrials);
  }

 private:
  absl::StatusOr<autotuner::Program> Build(const std::string& text) const {
    HONE_ASSIGN_OR_RETURN(const schedule::Trace trace, schedule::ParseTrace(text));
    return measurer_->Build(trace);
  }

  absl::StatusOr<double> TimeAgainstBest(const autotuner::Program& program) {
    HONE_ASSIGN_OR_RETURN(const autotuner::PairedTimes times,
                          measurer_->Time(program, best_, kCarefully));
    return times.RatioQuantile();
  }

  const Survey& survey_;
  autotuner::RuleSpace space_;
  std::unique_ptr<autotuner::Measurer> measurer_;
  autotuner::Program best_;
  double reference_time_ = 1;  // As a multiple of the best's.
  std::vector<schedule::Trace> guesses_;
};

struct Tally {
  int workloads = 0;
  double random = 0;
  std::vector<double> guided;  // By seed.
  int random_failures = 0;
  int guided_failures = 0;

  std::string Row(const std::string& name) const {
    std::string row = absl::StrFormat("| %s | %d | %.1f |", name, workloads, random / workloads);
    double mean = 0;
    for (const double trials : guided) {
      absl::StrAppendFormat(&row, " %.1f", trials / workloads);
      mean += trials / static_cast<double>(guided.size());
    }
    return row + absl::StrFormat(" | %.2f | %d of %d | %d of %d |\n", mean / random,
                                 random_failures, workloads, guided_failures,
                                 workloads * guided.size());
  }
};

}  // namespace

absl::StatusOr<std::string> TabulateTrials(std::span<const Survey> surveys,
                                           autotuner::Database& tuned,
                                           const autotuner::Ranker& pretrained, rpc::Device& device,
                                           int seeds) {
  const auto seconds = [](const Survey& s) {
    return static_cast<double>(s.calls) * s.reference_seconds;
  };
  std::map<std::string, double> network_seconds;
  for (const Survey& survey : surveys) network_seconds[survey.network] += seconds(survey);
  std::map<std::string, std::vector<Course>> courses;
  for (const Survey& survey : surveys) {
    if (seconds(survey) < kLeastShare * network_seconds[survey.network]) continue;
    HONE_RETURN_IF_ERROR(
        courses[survey.network].emplace_back(survey, device).Prepare(tuned, pretrained));
  }

  std::string table =
      "| Network | Workloads | Random search | hone, for each seed | Ratio | Random never arrived "
      "| hone never arrived |\n|---|--:|--:|--:|--:|--:|--:|\n";
  Tally all{.guided = std::vector<double>(seeds)};
  for (auto& [network, own] : courses) {
    Tally tally{.workloads = static_cast<int>(own.size()), .guided = std::vector<double>(seeds)};
    for (const Course& course : own) {
      tally.random += course.RandomTrials();
      tally.random_failures += course.RandomHits() == 0 ? 1 : 0;
    }
    for (int seed = 0; seed < seeds; ++seed) {
      // As in a tuning run, one network's workloads share what is learnt.
      const std::unique_ptr<autotuner::CostModel> model =
          autotuner::MakeBoostedCostModel(pretrained);
      for (int number = 0; number < tally.workloads; ++number) {
        HONE_ASSIGN_OR_RETURN(const int trials, own[number].GuidedTrials(*model, number, seed));
        tally.guided[seed] += trials;
        tally.guided_failures += trials == kMostTrials ? 1 : 0;
      }
      all.guided[seed] += tally.guided[seed];
    }
    all.workloads += tally.workloads;
    all.random += tally.random;
    all.random_failures += tally.random_failures;
    all.guided_failures += tally.guided_failures;
    table += tally.Row(network);
  }
  return table + all.Row("All");
}

}  // namespace hone::ranker
