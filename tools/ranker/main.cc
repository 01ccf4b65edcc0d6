// Measures the pretrained ranker's data, trains it and judges it. See docs/cost-model.md.
#include <CLI/CLI.hpp>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "rpc/worker/worker_main.h"
#include "rpc/worker/worker_process.h"
#include "support/files.h"
#include "support/status.h"
#include "tools/ranker/efficiency.h"
#include "tools/ranker/plan.h"
#include "tools/ranker/scores.h"
#include "tools/ranker/surveyor.h"

namespace hone::ranker {
namespace {

struct RankerFlags {
  std::string output;
  std::string held_out;
  std::string surveys;
  std::string trees;
  std::string database;
  int seeds = 3;
  std::vector<std::string> models;
  SurveySize size;
  size_t limit = SIZE_MAX;
};

// The analytic estimate if `path` is empty.
absl::StatusOr<autotuner::Ranker> ReadRanker(const std::string& path) {
  if (path.empty()) return autotuner::Ranker();
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  return autotuner::Ranker().WithLayer(file.bytes);
}

absl::Status Print(const absl::StatusOr<std::string>& table) {
  if (table.ok()) absl::PrintF("%s", *table);
  return table.status();
}

absl::Status Plan(const RankerFlags& flags) {
  std::vector<Survey> plan;
  if (flags.held_out.empty()) {
    HONE_ASSIGN_OR_RETURN(plan, PlanHeldOut(flags.models));
  } else {
    HONE_ASSIGN_OR_RETURN(const std::vector<Survey> held_out, ReadSurveys(flags.held_out));
    HONE_ASSIGN_OR_RETURN(plan, PlanTraining(flags.models, held_out));
  }
  HONE_RETURN_IF_ERROR(WriteFile(flags.output, ""));
  for (const Survey& survey : plan) HONE_RETURN_IF_ERROR(AppendSurvey(flags.output, survey));
  return absl::OkStatus();
}

absl::Status Measure(const RankerFlags& flags) {
  HONE_ASSIGN_OR_RETURN(std::vector<Survey> plan, ReadSurveys(flags.surveys));
  plan.resize(std::min(plan.size(), flags.limit));
  std::set<std::string> done;
  if (std::filesystem::exists(flags.output)) {
    HONE_ASSIGN_OR_RETURN(const std::vector<Survey> earlier, ReadSurveys(flags.output));
    for (const Survey& survey : earlier) done.insert(survey.Identity());
  }
  rpc::WorkerProcess worker(rpc::OwnWorkerCommand());
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker guide, ReadRanker(flags.trees));
  for (int number = 0; number < std::ssize(plan); ++number) {
    Survey& survey = plan[number];
    if (done.contains(survey.Identity())) continue;
    const absl::Status status = RunSurvey(survey, flags.size, worker, guide);
    absl::FPrintF(stderr, "%d of %d, %s: %s\n", number + 1, plan.size(), survey.network,
                  status.ok() ? "done" : status.message());
    if (status.ok()) HONE_RETURN_IF_ERROR(AppendSurvey(flags.output, survey));
  }
  return absl::OkStatus();
}

absl::Status Train(const RankerFlags& flags) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Survey> surveys, ReadSurveys(flags.surveys));
  HONE_ASSIGN_OR_RETURN(const std::vector<Survey> held_out, ReadSurveys(flags.held_out));
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker ranker, TrainOnSurveys(surveys, held_out));
  HONE_ASSIGN_OR_RETURN(const std::string trees,
                        ranker.SaveLayer(autotuner::Booster::Format::kBinary));
  return WriteFile(flags.output, trees);
}

absl::Status Score(const RankerFlags& flags) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Survey> surveys, ReadSurveys(flags.surveys));
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker ranker, ReadRanker(flags.trees));
  return Print(TabulateScores(ranker, surveys));
}

absl::Status CountTrials(const RankerFlags& flags) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Survey> surveys, ReadSurveys(flags.surveys));
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker ranker, ReadRanker(flags.trees));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<autotuner::Database> tuned,
                        autotuner::OpenDatabase(flags.database, autotuner::DatabaseAccess::kRead));
  rpc::WorkerProcess worker(rpc::OwnWorkerCommand());
  return Print(TabulateTrials(surveys, *tuned, ranker, worker, flags.seeds));
}

int Main(int argc, char** argv) {
  CLI::App app("Measures the pretrained ranker's data, trains it and judges it");
  app.require_subcommand(1);
  RankerFlags flags;
  absl::Status status;

  CLI::App* plan = app.add_subcommand("plan", "List the workloads to survey");
  plan->add_option("MODEL", flags.models)->required();
  plan->add_option("-o", flags.output)->required();
  plan->add_option("--held-out", flags.held_out, "Plan for training, without these surveys");
  plan->callback([&] { status = Plan(flags); });

  CLI::App* measure = app.add_subcommand("measure", "Add to -o the plan's surveys that it lacks");
  measure->add_option("PLAN", flags.surveys)->required();
  measure->add_option("-o", flags.output)->required();
  measure->add_option("--random", flags.size.random)->required();
  measure->add_option("--guided", flags.size.guided)->required();
  measure->add_option("--final-pairs", flags.size.final_pairs)
      ->required()
      ->check(CLI::Range(2, 99));
  measure->add_option("--limit", flags.limit, "Keep to this many from the plan's start");
  measure->add_option("--trees", flags.trees, "The ranker that guides (default: the estimate)");
  measure->callback([&] { status = Measure(flags); });

  CLI::App* train = app.add_subcommand("train", "Write the trees that fit the surveys");
  train->add_option("SURVEYS", flags.surveys)->required();
  train->add_option("--held-out", flags.held_out, "Surveys that must stay unseen")->required();
  train->add_option("-o", flags.output)->required();
  train->callback([&] { status = Train(flags); });

  CLI::App* score = app.add_subcommand("score", "Print top-1 and top-5 scores on the surveys");
  score->add_option("SURVEYS", flags.surveys)->required();
  score->add_option("--trees", flags.trees)->required();
  score->callback([&] { status = Score(flags); });

  CLI::App* trials = app.add_subcommand("trials", "Count the trials that come near the best known");
  trials->add_option("SURVEYS", flags.surveys)->required();
  trials->add_option("--trees", flags.trees)->required();
  trials->add_option("--db", flags.database, "Where their networks were tuned")->required();
  trials->add_option("--seeds", flags.seeds)->check(CLI::Range(1, 99));
  trials->callback([&] { status = CountTrials(flags); });

  CLI11_PARSE(app, argc, argv);
  if (!status.ok()) absl::FPrintF(stderr, "ranker: %s\n", status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace hone::ranker

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == std::string(hone::rpc::kWorkerArgument))
    return hone::rpc::RunWorker();
  return hone::ranker::Main(argc, argv);
}
