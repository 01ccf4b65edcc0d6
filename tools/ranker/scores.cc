#include "tools/ranker/scores.h"

#include <cstddef>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "autotuner/cost_model/evaluation.h"
#include "autotuner/cost_model/examples.h"
#include "support/status.h"

namespace hone::ranker {
namespace {

// Among fewer, even a random order would do well.
constexpr size_t kFewestSchedules = 20;

absl::StatusOr<std::string> ScoreRow(const std::string& name, const autotuner::Ranker& ranker,
                                     const std::vector<autotuner::ExampleGroup>& groups) {
  HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::TopScores> estimated,
                        autotuner::ScoreRanker(autotuner::Ranker(), groups));
  HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::TopScores> ranked,
                        autotuner::ScoreRanker(ranker, groups));
  std::string row =
      absl::StrFormat("| %s | %d | %d |", name, groups.size(), autotuner::CountExamples(groups));
  for (const autotuner::TopScores& mean : {autotuner::Mean(autotuner::ScoreRandomOrder(groups)),
                                           autotuner::Mean(estimated), autotuner::Mean(ranked)}) {
    absl::StrAppendFormat(&row, " %.3f, %.3f |", mean.top1, mean.top5);
  }
  return row + "\n";
}

}  // namespace

absl::StatusOr<autotuner::Ranker> TrainOnSurveys(std::span<const Survey> surveys,
                                                 std::span<const Survey> held_out) {
  std::set<std::string> forbidden;
  for (const Survey& survey : held_out) forbidden.insert(WorkloadKey(survey.workload));
  std::vector<autotuner::TimedWorkload> workloads;
  for (const Survey& survey : surveys) {
    if (forbidden.contains(WorkloadKey(survey.workload))) {
      return InvalidError("a workload of ", survey.network, " is held out");
    }
    workloads.push_back({survey.workload, survey.target, survey.random});
    std::vector<autotuner::TimedTrace>& traces = workloads.back().traces;
    traces.insert(traces.end(), survey.guided.begin(), survey.guided.end());
    traces.push_back({survey.reference, 1});
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::ExampleGroup> groups,
                        autotuner::MakeExamples(workloads));
  return autotuner::Ranker().Refined(groups);
}

absl::StatusOr<std::string> TabulateScores(const autotuner::Ranker& ranker,
                                           std::span<const Survey> surveys) {
  std::vector<autotuner::TimedWorkload> workloads;
  for (const Survey& survey : surveys) {
    workloads.push_back({survey.workload, survey.target, survey.random});
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<autotuner::ExampleGroup> groups,
                        autotuner::MakeExamples(workloads));
  std::map<std::string, std::vector<autotuner::ExampleGroup>> by_network;
  std::vector<autotuner::ExampleGroup> all;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].size() < kFewestSchedules) continue;
    by_network[surveys[i].network].push_back(groups[i]);
    all.push_back(groups[i]);
  }
  std::string table =
      "| Network | Workloads | Schedules | Random: top-1, top-5 | Estimate | Ranker |\n"
      "|---|---|---|---|---|---|\n";
  for (const auto& [network, own] : by_network) {
    HONE_ASSIGN_OR_RETURN(const std::string row, ScoreRow(network, ranker, own));
    table += row;
  }
  HONE_ASSIGN_OR_RETURN(const std::string row, ScoreRow("All", ranker, all));
  return table + row;
}

}  // namespace hone::ranker
