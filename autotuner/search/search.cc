#include "autotuner/search/search.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>

#include "absl/status/status.h"
#include "autotuner/search/mutation.h"
#include "compiler/driver/parallel.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

constexpr size_t kParents = 5;
// Candidates derived in a round for each one that is measured.
constexpr int kMutationsOfMeasured = 10;
constexpr int kMutationsOfPredicted = 6;
constexpr int kMutationsOfRivals = 2;
constexpr int kRandomDraws = 2;
constexpr int kHints = 2;
constexpr int kDrawsBeforeGivingUp = 256;
constexpr size_t kPoolSize = 256;
// The model chooses among this many options for a scout, and then among this many shapes of tasks.
constexpr size_t kScoutedOptions = 3;
constexpr int kScoutedTasks = 10;
constexpr double kLeastHope = 0.04;
constexpr int kTrialsForEachScout = 3;

// What to derive a schedule from. With a seed, decisions that are not named are drawn at random.
struct Recipe {
  schedule::Choices choices;
  std::optional<uint64_t> seed = std::nullopt;
};

struct Entry {
  std::string key;
  Candidate candidate;
  double score = 0;
};

class GuidedSearch final : public Search {
 public:
  GuidedSearch(const SearchSpace& space, CostModel& model, uint64_t seed, OptionLedger* ledger)
      : space_(space), model_(model), ledger_(ledger), random_(seed) {}

  void Observe(const schedule::Trace& trace, std::optional<double> time,
               bool is_incumbent) override {
    if (ledger_ != nullptr && time && incumbent_time_)
      ledger_->Add(trace, incumbent_, *time / *incumbent_time_);
    if (is_incumbent) {
      incumbent_time_ = time;
      incumbent_ = trace;
      rounds_since_gain_ = 0;
    }
    spent_.insert(StepsKey(trace));
    for (const schedule::Decision& decision : trace.decisions)
      tried_.emplace(decision.name, decision.value);
    const auto same = [&](const auto& known) { return known.second.steps == trace.steps; };
    if (!time || std::ranges::any_of(fastest_, same)) return;
    fastest_.emplace(*time, trace);
    if (fastest_.size() > kParents) fastest_.erase(std::prev(fastest_.end()));
  }

  void AddRival(Candidate rival) override {
    rivals_.push_back({StepsKey(rival.trace), std::move(rival)});
  }

  absl::StatusOr<std::vector<Candidate>> Propose(const ProposalRequest& request) override {
    std::vector<Candidate> batch;
    for (const Entry& rival : rivals_) {
      if (std::ssize(batch) < request.count && spent_.insert(rival.key).second) {
        batch.push_back(rival.candidate);
      }
    }
    RecoverOptions(incumbent_);
    const int scouts =
        ledger_ == nullptr || request.finishing ? 0 : request.count / kTrialsForEachScout;
    for (int i = 0; i < scouts && std::ssize(batch) < request.count; ++i) {
      HONE_RETURN_IF_ERROR(Scout(batch));
    }
    if (std::ssize(batch) == request.count) return batch;
    ProposalRequest rest = request;
    rest.count -= static_cast<int>(batch.size());
    HONE_ASSIGN_OR_RETURN(std::vector<Candidate> others, Generate(rest));
    std::ranges::move(others, std::back_inserter(batch));
    return batch;
  }

 private:
  absl::StatusOr<std::vector<Candidate>> Generate(const ProposalRequest& request) {
    for (auto& [time, trace] : fastest_) RecoverOptions(trace);
    const bool stalled = rounds_since_gain_++ % 3 == 2;
    if (request.finishing || stalled) {
      HONE_ASSIGN_OR_RETURN(std::vector<Candidate> batch, Descend(request.count));
      if (!batch.empty()) return batch;
    }
    return Evolve(request);
  }

  // A trace that comes from the database has only its values.
  void RecoverOptions(schedule::Trace& trace) const {
    if (trace.decisions.empty() || !trace.decisions[0].options.empty()) return;
    absl::StatusOr<schedule::Trace> derived = space_.Derive(schedule::ChoicesOf(trace), nullptr);
    if (derived.ok()) trace.decisions = std::move(derived->decisions);
  }

  // Adds the schedules that are new and that replay to `entries`, and sorts all by their scores.
  absl::Status Grow(const std::vector<Recipe>& recipes, std::vector<Entry>& entries) {
    std::erase_if(entries, [&](const Entry& entry) { return spent_.contains(entry.key); });
    std::unordered_set<std::string> present;
    for (const Entry& entry : entries) present.insert(entry.key);

    std::vector<std::optional<Entry>> made(recipes.size());
    HONE_RETURN_IF_ERROR(driver::ParallelFor(recipes.size(), [&](size_t i) {
      Random random(recipes[i].seed.value_or(0));
      absl::StatusOr<schedule::Trace> trace =
          space_.Derive(recipes[i].choices, recipes[i].seed ? &random : nullptr);
      if (!trace.ok()) return absl::OkStatus();
      std::string key = StepsKey(*trace);
      if (spent_.contains(key) || present.contains(key)) return absl::OkStatus();
      if (absl::StatusOr<loop::Cost> cost = space_.Estimate(*trace); cost.ok()) {
        made[i] = Entry{std::move(key), {*std::move(trace), *std::move(cost)}};
      }
      return absl::OkStatus();
    }));
    for (std::optional<Entry>& entry : made) {
      if (entry && present.insert(entry->key).second) entries.push_back(*std::move(entry));
    }

    std::vector<const loop::Cost*> costs;
    for (const Entry& entry : entries) costs.push_back(&entry.candidate.cost);
    HONE_ASSIGN_OR_RETURN(const std::vector<double> scores, model_.Rank(costs));
    for (size_t i = 0; i < entries.size(); ++i) entries[i].score = scores[i];
    std::ranges::stable_sort(entries, {}, &Entry::score);
    return absl::OkStatus();
  }

  // The options of the inner loops that are new to this workload, the most hopeful first.
  std::multimap<double, std::pair<std::string, int64_t>> UntriedOptions() {
    std::multimap<double, std::pair<std::string, int64_t>> options;
    for (const schedule::Decision& decision : incumbent_.decisions) {
      if (schedule::ShapesTasks(decision.name) ||
          decision.name.starts_with(schedule::kAlgorithmDecision))
        continue;
      for (const int64_t option : decision.options) {
        if (tried_.contains({decision.name, option})) continue;
        const double hope = ledger_->Hope(decision.name, option) + random_.Uniform(0, 0.01);
        if (hope < kLeastHope) options.insert({hope, {decision.name, option}});
      }
    }
    return options;
  }

  // Adds the incumbent with one hopeful option changed, and its tasks fitted to that by the model.
  absl::Status Scout(std::vector<Candidate>& batch) {
    std::vector<Recipe> recipes;
    std::vector<std::pair<std::string, int64_t>> contenders;
    for (const auto& [hope, option] : UntriedOptions()) {
      if (contenders.size() == kScoutedOptions) break;
      contenders.push_back(option);
      schedule::Choices choices = schedule::ChoicesOf(incumbent_);
      choices[option.first] = option.second;
      recipes.push_back({choices});
      std::erase_if(choices,
                    [](const auto& choice) { return schedule::ShapesTasks(choice.first); });
      recipes.push_back({std::move(choices)});
    }
    std::vector<Entry> entries;
    HONE_RETURN_IF_ERROR(Grow(recipes, entries));
    if (entries.empty()) return absl::OkStatus();
    entries.resize(1);
    schedule::Trace tasks = entries[0].candidate.trace;
    for (schedule::Decision& decision : tasks.decisions) {
      tried_.emplace(decision.name, decision.value);
      if (!schedule::ShapesTasks(decision.name)) decision.options = {decision.value};
    }
    recipes.clear();
    for (int i = 0; i < kScoutedTasks; ++i) recipes.push_back({Mutate(tasks, random_)});
    HONE_RETURN_IF_ERROR(Grow(recipes, entries));
    spent_.insert(entries[0].key);
    batch.push_back(std::move(entries[0].candidate));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Candidate>> Descend(int count) {
    std::vector<Recipe> recipes;
    for (schedule::Choices& choices : Neighbours(incumbent_))
      recipes.push_back({std::move(choices)});
    std::vector<Entry> entries;
    HONE_RETURN_IF_ERROR(Grow(recipes, entries));
    std::vector<Candidate> batch;
    for (Entry& entry : entries) {
      if (std::ssize(batch) < count) batch.push_back(std::move(entry.candidate));
    }
    return batch;
  }

  absl::StatusOr<std::vector<Candidate>> Evolve(const ProposalRequest& request) {
    HONE_RETURN_IF_ERROR(Grow(FirstGeneration(request), pool_));
    // A second generation reaches further, through schedules that only the model has judged.
    std::vector<Recipe> recipes;
    for (int i = 0; i < kMutationsOfPredicted * request.count && !pool_.empty(); ++i) {
      const Entry& parent = pool_[FavourFirst(std::min(pool_.size(), 2 * kParents))];
      recipes.push_back({Mutate(parent.candidate.trace, random_)});
    }
    if (pool_.empty()) AddRandomDraws(kDrawsBeforeGivingUp, recipes);
    HONE_RETURN_IF_ERROR(Grow(recipes, pool_));

    std::vector<Candidate> batch = Pick(request.count);
    if (pool_.size() > kPoolSize) pool_.resize(kPoolSize);
    return batch;
  }

  std::vector<Recipe> FirstGeneration(const ProposalRequest& request) {
    std::vector<const schedule::Trace*> parents = {&incumbent_};
    for (const auto& [time, trace] : fastest_) parents.push_back(&trace);
    std::vector<const schedule::Choices*> hints;
    for (const schedule::Choices& hint : request.hints) {
      if (Resembles(hint, incumbent_)) hints.push_back(&hint);
    }
    // Hints go first, and so stay first among schedules that the model cannot tell apart.
    std::vector<Recipe> recipes;
    for (int i = 0; i < kHints * request.count && !hints.empty(); ++i) {
      const auto hint = hints.begin() + random_.Below(std::ssize(hints));
      recipes.push_back({**hint});
      hints.erase(hint);
    }
    for (int i = 0; i < kMutationsOfMeasured * request.count; ++i) {
      recipes.push_back({Mutate(*parents[FavourFirst(parents.size())], random_)});
    }
    // A rival that lost as guessed may still win once its own decisions are tuned.
    for (int i = 0; i < kMutationsOfRivals * request.count && !rivals_.empty(); ++i) {
      const Entry& rival = rivals_[random_.Below(std::ssize(rivals_))];
      recipes.push_back({Mutate(rival.candidate.trace, random_)});
    }
    AddRandomDraws(kRandomDraws * request.count, recipes);
    return recipes;
  }

  void AddRandomDraws(int count, std::vector<Recipe>& recipes) {
    for (int i = 0; i < count; ++i) recipes.push_back({.choices = {}, .seed = random_.Next()});
  }

  size_t FavourFirst(size_t count) {
    const int64_t first = random_.Below(static_cast<int64_t>(count));
    return std::min(first, random_.Below(static_cast<int64_t>(count)));
  }

  // The best-ranked schedule with some option that was never measured, of which the model can know
  // little. Early decisions, which shape the rest, are favoured.
  std::optional<size_t> Explore() {
    std::map<std::pair<size_t, std::string>, size_t> best_with_news;
    for (size_t i = 0; i < pool_.size(); ++i) {
      for (size_t depth = 0;
           const schedule::Decision& decision : pool_[i].candidate.trace.decisions) {
        if (!tried_.contains({decision.name, decision.value})) {
          best_with_news.try_emplace({depth, decision.name}, i);
        }
        ++depth;
      }
    }
    if (best_with_news.empty()) return std::nullopt;
    return std::next(best_with_news.begin(), FavourFirst(best_with_news.size()))->second;
  }

  std::vector<Candidate> Pick(size_t count) {
    std::set<size_t> picked;
    for (size_t i = 0; i < (count + 4) / 6; ++i) {
      if (const std::optional<size_t> novel = Explore()) picked.insert(*novel);
    }
    // Schedules that the model cannot tell apart must not fill the batch, while there are others.
    for (const bool allow_ties : {false, true}) {
      for (size_t i = 0; i < pool_.size() && picked.size() < count; ++i) {
        if (allow_ties || i == 0 || pool_[i].score != pool_[i - 1].score) picked.insert(i);
      }
    }
    std::vector<Candidate> batch;
    for (const size_t i : picked) batch.push_back(pool_[i].candidate);
    return batch;
  }

  const SearchSpace& space_;
  CostModel& model_;
  OptionLedger* ledger_;
  Random random_;

  schedule::Trace incumbent_;
  std::optional<double> incumbent_time_;
  std::vector<Entry> rivals_;
  int rounds_since_gain_ = 0;
  std::multimap<double, schedule::Trace> fastest_;   // By measured time.
  std::unordered_set<std::string> spent_;            // Keys never to propose again.
  std::set<std::pair<std::string, int64_t>> tried_;  // Their decisions.
  std::vector<Entry> pool_;                          // Lowered and ranked, but not measured.
};

}  // namespace

std::unique_ptr<Search> MakeGuidedSearch(const SearchSpace& space, CostModel& model, uint64_t seed,
                                         OptionLedger* ledger) {
  return std::make_unique<GuidedSearch>(space, model, seed, ledger);
}

}  // namespace hone::autotuner
