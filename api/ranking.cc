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
  std::vector<autotuner::ExampleGroup> groups;

  RankingResult Count() const {
    return {.target = target.cpu,
            .records = static_cast<int64_t>(autotuner::CountExamples(groups)),
            .workloads = std::ssize(groups)};
  }
};

absl::StatusOr<Lessons> ReadLessons(const CommonOptions& options, autotuner::ExampleUse use) {
  HONE_ASSIGN_OR_RETURN(const TargetRecords records, OpenRecords(options));
  Lessons lessons{.target = records.target};
  HONE_ASSIGN_OR_RETURN(lessons.groups,
                        autotuner::ReadExamples(*records.database, records.target, use));
  if (!lessons.groups.empty()) return lessons;
  return InvalidError(DatabasePath(options), ": there are too few trials for ", records.target.cpu,
                      "; run 'hone tune', or give a --target that 'hone db list' shows");
}

}  // namespace

absl::StatusOr<RankingResult> TrainCostModel(const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(const Lessons lessons,
                        ReadLessons(options, autotuner::ExampleUse::kTraining));
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker pretrained,
                        models::PretrainedRanker(lessons.target));
  const std::string path = DatabasePath(options);
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<autotuner::Database> database,
                        autotuner::OpenDatabase(path, autotuner::DatabaseAccess::kWrite));
  HONE_RETURN_IF_ERROR(
      autotuner::TrainUserRanker(*database, lessons.target, pretrained, lessons.groups));
  return lessons.Count();
}

absl::StatusOr<RankingResult> EvaluateCostModel(const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(const Lessons lessons,
                        ReadLessons(options, autotuner::ExampleUse::kScoring));
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker pretrained,
                        models::PretrainedRanker(lessons.target));
  const std::vector<autotuner::ExampleGroup>& groups = lessons.groups;
  std::vector<std::pair<std::string_view, absl::StatusOr<std::vector<autotuner::TopScores>>>>
      rankings = {{"random", autotuner::ScoreRandomOrder(groups)},
                  {"estimate", autotuner::ScoreRanker(autotuner::Ranker(), groups)},
                  {"pretrained", autotuner::ScoreRanker(pretrained, groups)}};
  if (groups.size() > 1)
    rankings.emplace_back("trained", autotuner::CrossValidate(pretrained, groups));

  RankingResult result = lessons.Count();
  for (const auto& [name, scores] : rankings) {
    HONE_RETURN_IF_ERROR(scores.status());
    result.scores.emplace_back(name, autotuner::Mean(*scores));
  }
  return result;
}

}  // namespace hone::api
