#include "tools/ranker/surveyor.h"

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "autotuner/measure/kernel_measurer.h"
#include "autotuner/search/mutation.h"
#include "autotuner/search/prediction.h"
#include "autotuner/search/rule_space.h"
#include "autotuner/search/search.h"
#include "compiler/driver/parallel.h"
#include "compiler/schedule/first_guess.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::ranker {
namespace {

constexpr int kRoundSize = 12;
constexpr int kDrawsForEachCandidate = 8;

class Surveyor {
 public:
  Surveyor(Survey& survey, const SurveySize& size, rpc::Device& device,
           const autotuner::Ranker& guide)
      : survey_(survey),
        size_(size),
        guide_(guide),
        model_(autotuner::MakeBoostedCostModel(guide)),
        space_(survey.workload, survey.target),
        random_(std::stoull(WorkloadKey(survey.workload).substr(0, 16), nullptr, 16)),
        search_(autotuner::MakeGuidedSearch(space_, *model_, random_.Next())),
        measurer_(autotuner::MakeKernelMeasurer(survey.workload, survey.target, device,
                                                {.weights_in_l3 = survey.weights_in_l3})) {}

  absl::Status Run() {
    HONE_ASSIGN_OR_RETURN(const std::vector<schedule::Trace> guesses,
                          schedule::GuessSchedules(survey_.workload, survey_.target));
    HONE_ASSIGN_OR_RETURN(reference_, measurer_->Build(guesses[0]));
    survey_.reference = ToString(guesses[0]);
    if (size_.guided > 0) HONE_RETURN_IF_ERROR(StartSearch(guesses));
    HONE_RETURN_IF_ERROR(Measure(DrawCandidates(), survey_.random));
    for (int left = size_.guided; left > 0; left -= kRoundSize) {
      HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::Candidate> candidates,
                            search_->Propose({.count = std::min(left, kRoundSize)}));
      HONE_RETURN_IF_ERROR(Measure(candidates, survey_.guided));
    }
    if (!reference_seconds_.empty())
      survey_.reference_seconds = autotuner::Quantile(reference_seconds_);
    return absl::OkStatus();
  }

 private:
  // What `hone compile` would pick is among the first trials, so that its errors are learnt from.
  absl::Status StartSearch(std::vector<schedule::Trace> guesses) {
    HONE_ASSIGN_OR_RETURN(const std::vector<schedule::Trace> picks,
                          autotuner::PredictSchedules(space_, guide_));
    guesses.insert(guesses.begin() + 1, picks.begin(), picks.end());
    fastest_ = 1;
    for (const schedule::Trace& guess : guesses) {
      HONE_ASSIGN_OR_RETURN(loop::Cost cost, space_.Estimate(guess));
      if (&guess == guesses.data()) {
        model_->Learn(0, cost, 1);
        search_->Observe(guess, 1, /*is_incumbent=*/true);
      } else {
        search_->AddRival({guess, std::move(cost)});
      }
    }
    return absl::OkStatus();
  }

  std::vector<autotuner::Candidate> DrawCandidates() {
    std::vector<autotuner::Candidate> candidates;
    std::set<std::string> seen;
    for (int draw = 0;
         draw < kDrawsForEachCandidate * size_.random && std::ssize(candidates) < size_.random;
         ++draw) {
      absl::StatusOr<schedule::Trace> trace = space_.Derive({}, &random_);
      if (!trace.ok() || !seen.insert(autotuner::StepsKey(*trace)).second) continue;
      absl::StatusOr<loop::Cost> cost = space_.Estimate(*trace);
      if (cost.ok()) candidates.push_back({*std::move(trace), *std::move(cost)});
    }
    return candidates;
  }

  // A pass goes over all the candidates before the next starts, so that a slow spell of the machine
  // does not fall on one alone. Each pass keeps to those that are nearer to the fastest.
  absl::StatusOr<std::vector<autotuner::PairedTimes>> TimeInPasses(
      const std::vector<autotuner::Program>& programs) {
    const int half = size_.final_pairs / 2;
    const std::array<std::pair<double, autotuner::Effort>, 4> passes = {{
        {std::numeric_limits<double>::infinity(), {.pairs = 2, .seconds = 0.0005}},
        {1.4, {.pairs = 3, .seconds = 0.002}},
        {1.15, {.pairs = half, .seconds = 0.0005 * half}},
        {1.07, {.pairs = half, .seconds = 0.0005 * half}},
    }};
    std::vector<autotuner::PairedTimes> times(programs.size());
    std::vector<double> ratios(programs.size());
    double fastest = fastest_;
    for (const auto& [within, effort] : passes) {
      for (size_t i = 0; i < programs.size(); ++i) {
        if (ratios[i] > within * fastest) continue;
        HONE_ASSIGN_OR_RETURN(const autotuner::PairedTimes more,
                              measurer_->Time(programs[i], reference_, effort));
        times[i].Append(more);
        ratios[i] = times[i].RatioQuantile();
        reference_seconds_.push_back(autotuner::Quantile(more.incumbent));
      }
      fastest = fastest_;
      for (const double ratio : ratios) fastest = std::min(fastest, ratio);
    }
    return times;
  }

  absl::Status Measure(const std::vector<autotuner::Candidate>& candidates,
                       std::vector<autotuner::TimedTrace>& trials) {
    HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::Program> programs,
                          BuildAll(*measurer_, candidates));
    HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::PairedTimes> times, TimeInPasses(programs));
    for (size_t i = 0; i < candidates.size(); ++i) {
      const double time = times[i].RatioQuantile();
      trials.push_back({ToString(candidates[i].trace), time});
      if (size_.guided == 0) continue;
      model_->Learn(0, candidates[i].cost, time);
      search_->Observe(candidates[i].trace, time, /*is_incumbent=*/time < fastest_);
      fastest_ = std::min(fastest_, time);
    }
    return absl::OkStatus();
  }

  Survey& survey_;
  SurveySize size_;
  const autotuner::Ranker& guide_;
  std::unique_ptr<autotuner::CostModel> model_;
  autotuner::RuleSpace space_;
  Random random_;
  std::unique_ptr<autotuner::Search> search_;
  std::unique_ptr<autotuner::Measurer> measurer_;
  autotuner::Program reference_;
  std::vector<double> reference_seconds_;
  double fastest_ = std::numeric_limits<double>::infinity();
};

}  // namespace

absl::StatusOr<std::vector<autotuner::Program>> BuildAll(
    const autotuner::Measurer& measurer, std::span<const autotuner::Candidate> candidates) {
  std::vector<autotuner::Program> programs(candidates.size());
  HONE_RETURN_IF_ERROR(driver::ParallelFor(candidates.size(), [&](size_t i) -> absl::Status {
    HONE_ASSIGN_OR_RETURN(programs[i], measurer.Build(candidates[i].trace));
    return absl::OkStatus();
  }));
  return programs;
}

absl::Status RunSurvey(Survey& survey, const SurveySize& size, rpc::Device& device,
                       const autotuner::Ranker& guide) {
  return Surveyor(survey, size, device, guide).Run();
}

}  // namespace hone::ranker
