#include "tools/benchmarks/workbench.h"

#include <memory>
#include <utility>

#include "autotuner/database/database.h"
#include "autotuner/database/recorded_schedules.h"
#include "autotuner/predicted_schedules.h"
#include "autotuner/tune.h"
#include "models/ranker/pretrained.h"
#include "rpc/worker/worker_process.h"
#include "support/files.h"
#include "support/status.h"

namespace hone {

void Workbench::Add(const std::string& name, benchmark::TimeUnit unit, Body body) {
  const auto run = [this, body = std::move(body)](benchmark::State& state) {
    const absl::Status status = body(state);
    if (status.ok()) return;
    state.SkipWithError(std::string(status.message()));
    failed = true;
  };
  benchmark::RegisterBenchmark(name, run)->Unit(unit)->UseRealTime();
}

absl::Status Workbench::Compile(const Network& network, Database& records, OutputFile& file) const {
  HONE_ASSIGN_OR_RETURN(const Ranker pretrained, PretrainedRanker());
  HONE_ASSIGN_OR_RETURN(RecordedSchedules schedules,
                        RecordedSchedules::Load(records, network.graph, target));
  HONE_ASSIGN_OR_RETURN(
      PredictedSchedules predicted,
      PredictedSchedules::Create(pretrained, records, schedules.Unserved(network.graph), target));
  schedules.FallBackOn(std::make_shared<PredictedSchedules>(std::move(predicted)));
  return CompileNetwork(network.graph, network.names, target, schedules, file).status();
}

absl::StatusOr<LoadedModel> Workbench::Load(const Network& network) const {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> records,
                        OpenDatabase(folder + "/records.db", DatabaseAccess::kWrite));
  HONE_ASSIGN_OR_RETURN(const Ranker pretrained, PretrainedRanker());
  if (tuning_seconds > 0) {
    WorkerProcess worker(OwnWorkerCommand());
    TuneOptions options;
    options.seconds = tuning_seconds;
    HONE_RETURN_IF_ERROR(
        Tune(network.graph, target, pretrained, *records, worker, options).status());
  }
  const std::string path = folder + "/model.so";
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, /*executable=*/true));
  HONE_RETURN_IF_ERROR(Compile(network, *records, file));
  HONE_RETURN_IF_ERROR(file.Commit());
  return LoadedModel::Load(path, target.threads);
}

}  // namespace hone
