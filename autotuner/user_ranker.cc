#include "autotuner/user_ranker.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/tensor/parse_workload.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// Each has to be lowered again, in about a millisecond.
constexpr size_t kMostExamples = 100'000;
constexpr size_t kMostOfAWorkload = 400;
constexpr size_t kReadForEachTaken = 8;
constexpr int64_t kMostWorkloads = 20'000;

// XGBoost trusts the indices in its trees, so it must never see damaged ones.
std::string Seal(const Ranker& base, const std::string& trees) {
  return Sha256(absl::StrCat(base.fingerprint(), trees));
}

}  // namespace

std::vector<TimedTrace> SampleTimes(std::span<const Record> records, size_t most) {
  std::vector<const Record*> timed;
  for (const Record& record : records) {
    if (!IsFailure(record.outcome)) timed.push_back(&record);
  }
  std::vector<TimedTrace> sample(std::min(most, timed.size()));
  for (size_t i = 0; i < sample.size(); ++i) {
    const Record& record = *timed[i * timed.size() / sample.size()];
    sample[i] = {record.trace, record.relative_time};
  }
  return sample;
}

absl::StatusOr<std::optional<TimedWorkload>> ReadTimedWorkload(Database& database,
                                                               const TunedWorkload& tuned,
                                                               const Target& target, size_t most) {
  absl::StatusOr<Workload> workload = ParseWorkload(tuned.definition);
  if (!workload.ok()) return std::nullopt;
  TimedWorkload timed{.workload = *std::move(workload), .target = target};
  timed.target.threads = tuned.threads;
  HONE_ASSIGN_OR_RETURN(const std::optional<Selection> selection,
                        database.FindSelection(tuned.key, timed.target));
  if (!selection) return std::nullopt;
  HONE_ASSIGN_OR_RETURN(std::vector<Record> records,
                        database.Records(tuned.key, timed.target,
                                         {selection->first_guess.id,
                                          static_cast<int64_t>(kReadForEachTaken * most)}));
  KeepComparable(selection->first_guess, records);
  timed.traces = SampleTimes(records, most);
  return timed;
}

absl::StatusOr<std::vector<ExampleGroup>> ReadExamples(Database& database, const Target& target,
                                                       ExampleUse use) {
  const bool for_scoring = use == ExampleUse::kScoring;
  std::set<std::string> keys;
  HONE_ASSIGN_OR_RETURN(const std::vector<TunedWorkload> all,
                        database.LatestWorkloads(target, kMostWorkloads));
  std::vector<TimedWorkload> workloads;
  size_t count = 0;
  for (const TunedWorkload& tuned : all) {
    if (count >= kMostExamples) break;
    HONE_ASSIGN_OR_RETURN(std::optional<TimedWorkload> timed,
                          ReadTimedWorkload(database, tuned, target, kMostOfAWorkload));
    if (!timed || timed->traces.size() < (for_scoring ? kFewestToScore : 2)) continue;
    if (!keys.insert(tuned.key).second && for_scoring) continue;
    count += timed->traces.size();
    workloads.push_back(*std::move(timed));
  }
  HONE_ASSIGN_OR_RETURN(std::vector<ExampleGroup> groups, MakeExamples(workloads));
  std::erase_if(groups, [](const ExampleGroup& group) { return group.size() < 2; });
  return groups;
}

absl::Status TrainUserRanker(Database& database, const Target& target, const Ranker& pretrained,
                             const std::vector<ExampleGroup>& examples) {
  HONE_ASSIGN_OR_RETURN(const Ranker refined, pretrained.Refined(examples));
  StoredLayer layer{.records = static_cast<int64_t>(CountExamples(examples))};
  HONE_ASSIGN_OR_RETURN(layer.trees, refined.SaveLayer(Booster::Format::kText));
  layer.seal = Seal(pretrained, layer.trees);
  return database.SetLayer(target, layer);
}

absl::StatusOr<UserRanker> LoadUserRanker(Database& database, const Target& target,
                                          const Ranker& pretrained) {
  HONE_ASSIGN_OR_RETURN(const std::optional<StoredLayer> layer, database.FindLayer(target));
  if (layer && layer->seal == Seal(pretrained, layer->trees)) {
    absl::StatusOr<Ranker> ranker = pretrained.WithLayer(layer->trees);
    if (ranker.ok()) return UserRanker{*std::move(ranker), layer->records};
  }
  return UserRanker{.ranker = pretrained, .is_unusable = layer.has_value()};
}

}  // namespace hone::autotuner
