#include "autotuner/search/prediction.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>

#include "absl/status/status.h"
#include "autotuner/search/mutation.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

constexpr int kChildren = 24;
constexpr int kMostGenerations = 16;
constexpr int kPatience = 4;  // Generations that gain less than kLeastGain.
constexpr double kLeastGain = 0.003;
// No schedule of a shorter kernel matters to a network. Each doubling earns two generations.
constexpr double kShortestSeconds = 2e-6;
constexpr size_t kBestToVary = 4;
// Another algorithm is bred from while its best is within this many logarithms of the best.
constexpr double kContention = 0.15;

struct Scored {
  schedule::Trace trace;
  double score = 0;
};

std::vector<int64_t> AlgorithmOf(const schedule::Trace& trace) {
  std::vector<int64_t> algorithm;
  for (const schedule::Decision& decision : trace.decisions) {
    if (decision.name.starts_with(schedule::kAlgorithmDecision))
      algorithm.push_back(decision.value);
  }
  return algorithm;
}

class Evolution {
 public:
  Evolution(const SearchSpace& space, const Ranker& ranker) : space_(space), ranker_(ranker) {}

  absl::StatusOr<std::vector<schedule::Trace>> Run(std::span<const schedule::Choices> seeds) {
    HONE_ASSIGN_OR_RETURN(std::vector<schedule::Trace> starts, space_.Guesses());
    HONE_ASSIGN_OR_RETURN(const loop::Cost guessed, space_.Estimate(starts[0]));
    schedule::Trace guess = starts[0];
    for (const schedule::Choices& seed : seeds) Derive(seed, starts);
    HONE_RETURN_IF_ERROR(Admit(std::move(starts)));

    const double generations =
        std::min<double>(2 * std::log2(guessed.seconds / kShortestSeconds), kMostGenerations);
    double record = population_[0].score;
    for (int generation = 0, idle = 0; generation < generations && idle < kPatience; ++generation) {
      HONE_RETURN_IF_ERROR(Admit(Breed()));
      ++idle;
      if (population_[0].score < record - kLeastGain) {
        record = population_[0].score;
        idle = 0;
      }
    }
    std::vector<schedule::Trace> traces;
    for (const Scored* champion : Champions()) traces.push_back(champion->trace);
    if (std::ranges::count(traces, guess.steps, &schedule::Trace::steps) == 0)
      traces.push_back(std::move(guess));
    return traces;
  }

 private:
  void Derive(const schedule::Choices& choices, std::vector<schedule::Trace>& traces) const {
    absl::StatusOr<schedule::Trace> trace = space_.Derive(choices, nullptr);
    if (trace.ok()) traces.push_back(*std::move(trace));
  }

  // The best of each algorithm, best first.
  std::vector<const Scored*> Champions() const {
    std::vector<const Scored*> champions;
    std::set<std::vector<int64_t>> algorithms;
    for (const Scored& scored : population_) {
      if (algorithms.insert(AlgorithmOf(scored.trace)).second) champions.push_back(&scored);
    }
    return champions;
  }

  std::vector<schedule::Trace> Breed() {
    std::vector<const Scored*> parents = Champions();
    std::erase_if(parents, [&](const Scored* champion) {
      return champion->score > population_[0].score + kContention;
    });
    for (size_t i = 0; i < std::min(kBestToVary, population_.size()); ++i) {
      parents.push_back(&population_[i]);
    }
    std::vector<schedule::Trace> children;
    for (int child = 0; child < kChildren; ++child) {
      const schedule::Choices choices = Mutate(random_.Pick(parents)->trace, random_);
      if (tried_.insert(choices).second) Derive(choices, children);
    }
    return children;
  }

  // Adds those that are new and that replay, and keeps the population sorted.
  absl::Status Admit(std::vector<schedule::Trace> traces) {
    const size_t first_new = population_.size();
    ExampleGroup costs;
    for (schedule::Trace& trace : traces) {
      if (!seen_.insert(StepsKey(trace)).second) continue;
      absl::StatusOr<loop::Cost> cost = space_.Estimate(trace);
      if (!cost.ok()) continue;
      costs.push_back({*std::move(cost)});
      population_.push_back({std::move(trace)});
    }
    HONE_ASSIGN_OR_RETURN(const std::vector<double> scores, ranker_.Score(costs));
    for (size_t i = 0; i < scores.size(); ++i) population_[first_new + i].score = scores[i];
    std::ranges::stable_sort(population_, {}, &Scored::score);
    return absl::OkStatus();
  }

  const SearchSpace& space_;
  const Ranker& ranker_;
  Random random_{1};
  std::set<schedule::Choices> tried_;
  std::unordered_set<std::string> seen_;
  std::vector<Scored> population_;
};

}  // namespace

absl::StatusOr<std::vector<schedule::Trace>> PredictSchedules(
    const SearchSpace& space, const Ranker& ranker, std::span<const schedule::Choices> seeds) {
  return Evolution(space, ranker).Run(seeds);
}

}  // namespace hone::autotuner
