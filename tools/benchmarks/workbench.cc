#include "tools/benchmarks/workbench.h"

#include <memory>
#include <utility>

#include "autotuner/database/database.h"
#include "autotuner/database/recorded_schedules.h"
#include "autotuner/tune.h"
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

absl::StatusOr<LoadedModel> Workbench::Load(const Network& network) const {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> records,
                        OpenDatabase(folder + "/records.db", DatabaseAccess::kWrite));
  if (tuning_seconds > 0) {
    TuneOptions options;
    options.seconds = tuning_seconds;
    HONE_RETURN_IF_ERROR(Tune(network.graph, target, *records,
                              {"/proc/self/exe", std::string(kWorkerArgument)}, options)
                             .status());
  }
  HONE_ASSIGN_OR_RETURN(const RecordedSchedules schedules,
                        RecordedSchedules::Load(*records, network.graph, target));
  const std::string path = folder + "/model.so";
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, /*executable=*/true));
  HONE_RETURN_IF_ERROR(
      CompileNetwork(network.graph, network.names, target, schedules, file).status());
  HONE_RETURN_IF_ERROR(file.Commit());
  return LoadedModel::Load(path, target.threads);
}

}  // namespace hone
