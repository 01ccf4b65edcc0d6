#include "api/tune.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/on_board.h"
#include "api/internal/paths.h"
#include "api/internal/tune_graph.h"
#include "api/machine/target_choice.h"
#include "autotuner/database/database.h"
#include "autotuner/tune.h"
#include "support/status.h"
#include "support/units.h"

namespace hone::api {
namespace {

// Gives each of the typical shapes an equal share of the budget, however short its runs are.
absl::Status TuneInRounds(TuneOptions share, const Module& module, autotuner::Database& database,
                          rpc::Device& device, TuneResult& result) {
  HONE_ASSIGN_OR_RETURN(const auto typical, TypicalShapes(share, module));
  HONE_ASSIGN_OR_RETURN(const language::StateOptions state, StateOf(share));
  const auto count = std::ssize(typical);
  share.seconds = TimeLimit(share);
  if (share.seconds) *share.seconds /= static_cast<double>(count);
  if (share.trials) share.trials = (*share.trials + count - 1) / count;
  autotuner::TuneSummary& total = result.summary;
  for (const std::vector<Shape>& shapes : typical) {
    HONE_ASSIGN_OR_RETURN(const driver::Network network,
                          driver::BuildNetwork(module, {&shapes, 1}, state));
    HONE_ASSIGN_OR_RETURN(const autotuner::TuneSummary summary,
                          TuneGraph(share, network.graph, result.target, database, device));
    result.rounds.push_back({FormatShapes(network.names.inputs, shapes), summary});
    total.end = summary.end;
    total.elapsed_seconds += summary.elapsed_seconds;
    total.trials += summary.trials;
    total.earlier_trials += summary.earlier_trials;
    for (const auto& [outcome, failures] : summary.failures) total.failures[outcome] += failures;
    if (summary.end == autotuner::TuneEnd::kStopped) break;
  }
  return absl::OkStatus();
}

// Schedules depend on sizes, and no size is assumed silently.
void SayAssumedShapes(const TuneOptions& options, const driver::Network& network) {
  if (std::ranges::none_of(driver::NameTensors(network.graph.inputs, network.names.inputs),
                           &codegen::ModelTensor::IsOpen))
    return;
  options.listener->Note(absl::StrCat(
      "tuning at ", FormatShapes(network.names.inputs, network.graph.control->typical_shapes[0]),
      "; choose other sizes with --typical-shapes"));
}

}  // namespace

absl::StatusOr<TuneResult> Tune(const TuneOptions& options) {
  if (NamesC(options.target)) return TuneOnBoard(options);
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(options));
  HONE_ASSIGN_OR_RETURN(const Target target,
                        ChooseMeasuredTarget(*machine, options, "tuning runs the code"));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file, OpenOutput(options, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(options));
  const bool has_rounds = options.typical_shapes.size() > 1;
  const Module source = has_rounds ? module : Module();
  HONE_ASSIGN_OR_RETURN(const driver::Network network, BuildNetwork(options, std::move(module)));
  if (options.typical_shapes.empty()) SayAssumedShapes(options, network);
  // Only now, so that a bad model creates no database.
  HONE_ASSIGN_OR_RETURN(const std::string path, WritableDatabasePath(options));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<autotuner::Database> database,
                        autotuner::OpenDatabase(path, autotuner::DatabaseAccess::kWrite));

  if (machine->is_emulated()) options.listener->Warn(kEmulatedWarning);
  TuneResult result{
      .model = options.model, .database = path, .target = target, .summary = {}, .library = {}};
  if (has_rounds) {
    HONE_RETURN_IF_ERROR(TuneInRounds(options, source, *database, machine->device(), result));
  } else {
    HONE_ASSIGN_OR_RETURN(result.summary,
                          TuneGraph(options, network.graph, target, *database, machine->device()));
  }
  const bool stopped = result.summary.end == autotuner::TuneEnd::kStopped;
  if (file && !stopped) {
    HONE_ASSIGN_OR_RETURN(
        const NetworkSchedules schedules,
        FindSchedules(options, *database, network.graph, target, /*strict=*/false));
    HONE_ASSIGN_OR_RETURN(result.library, WriteLibrary(options, network, target, schedules, *file));
  }
  return result;
}

}  // namespace hone::api
