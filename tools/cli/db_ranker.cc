#include "tools/cli/db_ranker.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "autotuner/cost_model/evaluation.h"
#include "autotuner/user_ranker.h"
#include "models/ranker/pretrained.h"
#include "support/status.h"
#include "tools/cli/console.h"
#include "tools/cli/json.h"
#include "tools/cli/library.h"
#include "tools/cli/paths.h"
#include "tools/cli/units.h"

namespace hone {
namespace {

struct Lessons {
  Target target;
  std::vector<ExampleGroup> groups;

  std::string Describe() const {
    return absl::StrCat(FormatCount(static_cast<int64_t>(CountExamples(groups)), "record"), " of ",
                        FormatCount(std::ssize(groups), "workload"), " for ", target.cpu);
  }
  Json Fields() const {
    return {
        {"target", target.cpu}, {"records", CountExamples(groups)}, {"workloads", groups.size()}};
  }
};

absl::StatusOr<Lessons> ReadLessons(const DbCommand& command, ExampleUse use) {
  HONE_ASSIGN_OR_RETURN(const TargetRecords records, OpenRecords(command));
  Lessons lessons{.target = records.target};
  HONE_ASSIGN_OR_RETURN(lessons.groups, ReadExamples(*records.database, records.target, use));
  if (!lessons.groups.empty()) return lessons;
  return InvalidError(DatabasePath(command), ": there are too few trials for ", records.target.cpu,
                      "; run 'hone tune', or give a --target that 'hone db list' shows");
}

}  // namespace

absl::Status TrainCostModel(const DbCommand& command) {
  HONE_ASSIGN_OR_RETURN(const Lessons lessons, ReadLessons(command, ExampleUse::kTraining));
  HONE_ASSIGN_OR_RETURN(const Ranker pretrained, PretrainedRanker(lessons.target));
  const std::string path = DatabasePath(command);
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> database,
                        OpenDatabase(path, DatabaseAccess::kWrite));
  HONE_RETURN_IF_ERROR(TrainUserRanker(*database, lessons.target, pretrained, lessons.groups));
  return PrintResult(command.json ? Dump(lessons.Fields())
                                  : absl::StrCat("Trained the cost model on ", lessons.Describe(),
                                                 ", and kept it in ", path, "\n"));
}

absl::Status EvaluateCostModel(const DbCommand& command) {
  HONE_ASSIGN_OR_RETURN(const Lessons lessons, ReadLessons(command, ExampleUse::kScoring));
  HONE_ASSIGN_OR_RETURN(const Ranker pretrained, PretrainedRanker(lessons.target));
  const std::vector<ExampleGroup>& groups = lessons.groups;
  std::vector<std::pair<std::string_view, absl::StatusOr<std::vector<TopScores>>>> rankings = {
      {"random", ScoreRandomOrder(groups)},
      {"estimate", ScoreRanker(Ranker(), groups)},
      {"pretrained", ScoreRanker(pretrained, groups)}};
  if (groups.size() > 1) rankings.emplace_back("trained", CrossValidate(pretrained, groups));

  Json json = lessons.Fields();
  std::string text =
      absl::StrFormat("%s\n  %-10s %6s %6s\n", lessons.Describe(), "ranking", "top-1", "top-5");
  for (const auto& [name, scores] : rankings) {
    HONE_RETURN_IF_ERROR(scores.status());
    const TopScores mean = Mean(*scores);
    json["rankings"][name] = {{"top1", mean.top1}, {"top5", mean.top5}};
    absl::StrAppendFormat(&text, "  %-10s %6.3f %6.3f\n", name, mean.top1, mean.top5);
  }
  text +=
      "A score is the fastest schedule's time over that of the ranking's first, or best of five.\n";
  if (groups.size() > 1)
    text += "'trained' is what 'hone db train' gives on workloads that it has not seen.\n";
  return PrintResult(command.json ? Dump(json) : text);
}

}  // namespace hone
