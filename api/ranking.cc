#include "api/ranking.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/internal/library.h"
#include "api/internal/paths.h"
#include "autotuner/cost_model/evaluation.h"
#include "autotuner/user_ranker.h"
#include "models/ranker/pretrained.h"
#include "support/status.h"

namespace hone::api {
namespace {

struct Lessons {
  Target target;
  std::vector<ExampleGroup> groups;

  RankingResult Count() const {
    return {.target = target.cpu,
            .records = static_cast<int64_t>(CountExamples(groups)),
            .workloads = std::ssize(groups)};
  }
};

absl::StatusOr<Lessons> ReadLessons(const CommonOptions& options, ExampleUse use) {
  HONE_ASSIGN_OR_RETURN(const TargetRecords records, OpenRecords(options));
  Lessons lessons{.target = records.target};
  HONE_ASSIGN_OR_RETURN(lessons.groups, ReadExamples(*records.database, records.target, use));
  if (!lessons.groups.empty()) return lessons;
  return InvalidError(DatabasePath(options), ": there are too few trials for ", records.target.cpu,
                      "; run 'hone tune', or give a --target that 'hone db list' shows");
}

}  // namespace

absl::StatusOr<RankingResult> TrainCostModel(const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(const Lessons lessons, ReadLessons(options, ExampleUse::kTraining));
  HONE_ASSIGN_OR_RETURN(const Ranker pretrained, PretrainedRanker(lessons.target));
  const std::string path = DatabasePath(options);
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> database,
                        OpenDatabase(path, DatabaseAccess::kWrite));
  HONE_RETURN_IF_ERROR(TrainUserRanker(*database, lessons.target, pretrained, lessons.groups));
  return lessons.Count();
}

absl::StatusOr<RankingResult> EvaluateCostModel(const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(const Lessons lessons, ReadLessons(options, ExampleUse::kScoring));
  HONE_ASSIGN_OR_RETURN(const Ranker pretrained, PretrainedRanker(lessons.target));
  const std::vector<ExampleGroup>& groups = lessons.groups;
  std::vector<std::pair<std::string_view, absl::StatusOr<std::vector<TopScores>>>> rankings = {
      {"random", ScoreRandomOrder(groups)},
      {"estimate", ScoreRanker(Ranker(), groups)},
      {"pretrained", ScoreRanker(pretrained, groups)}};
  if (groups.size() > 1) rankings.emplace_back("trained", CrossValidate(pretrained, groups));

  RankingResult result = lessons.Count();
  for (const auto& [name, scores] : rankings) {
    HONE_RETURN_IF_ERROR(scores.status());
    result.scores.emplace_back(name, Mean(*scores));
  }
  return result;
}

}  // namespace hone::api
