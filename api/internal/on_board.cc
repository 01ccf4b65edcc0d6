#include "api/internal/on_board.h"

#include <utility>

#include "api/internal/inputs.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "api/internal/tune_graph.h"
#include "autotuner/tune_c.h"
#include "compiler/target/c_target.h"
#include "support/status.h"

namespace hone::api {
namespace {

struct OnBoard {
  Target target;
  driver::Board board;
  driver::Network network;
  std::vector<Array> inputs;
};

absl::StatusOr<OnBoard> PrepareForBoard(const RunningOptions& options,
                                        std::span<const frontend::NamedArray> given) {
  if (!options.devices.empty())
    return InvalidError("--device: C runs on a board that this machine emulates");
  const Target target = TargetInC(options.target);
  HONE_ASSIGN_OR_RETURN(driver::Board board, driver::Board::For(target));
  HONE_ASSIGN_OR_RETURN(Module module, LoadWithDefaults(options));
  HONE_ASSIGN_OR_RETURN(driver::Network network, BuildNetwork(options, std::move(module)));
  HONE_RETURN_IF_ERROR(At(options.model, driver::CheckIsStatic(network)));
  std::vector<IntegerRange> seeds;
  for (const passes::Port& input : network.graph.inputs) seeds.push_back(input.seeds);
  HONE_ASSIGN_OR_RETURN(
      std::vector<Array> inputs,
      ChooseInputs(options, driver::NameTensors(network.graph.inputs, network.names.inputs), seeds,
                   given));
  return OnBoard{target, std::move(board), std::move(network), std::move(inputs)};
}

}  // namespace

absl::StatusOr<RunResult> RunOnBoard(const RunOptions& options,
                                     std::span<const frontend::NamedArray> given) {
  if (options.repeat != 0 || options.profile || !options.trace.empty())
    return InvalidError(
        "an emulated board has no times, so leave out --repeat, --profile and --trace");
  HONE_ASSIGN_OR_RETURN(const OnBoard ready, PrepareForBoard(options, given));
  HONE_ASSIGN_OR_RETURN(auto schedules, FindSchedulesForC(options, ready.network.graph));
  HONE_ASSIGN_OR_RETURN(
      const driver::EmbeddedC code,
      CompileToC(ready.network, ready.target, {.schedules = std::move(schedules)}));
  absl::StatusOr<driver::BoardRun> run = ready.board.Run(code, ready.inputs);
  HONE_RETURN_IF_ERROR(At(options.model, run.status()));
  RunResult result = {.model = options.model,
                      .threads = 1,
                      .is_emulated = true,
                      .on_board = BoardFigures{run->instructions, run->flash_bytes, run->ram_bytes,
                                               code.workspace_bytes}};
  for (size_t i = 0; i < run->outputs.size(); ++i)
    result.outputs.push_back({ready.network.names.outputs[i], std::move(run->outputs[i])});
  return result;
}

absl::StatusOr<TuneResult> TuneOnBoard(const TuneOptions& options) {
  if (options.shard) return InvalidError("--shard: C is tuned on one machine");
  HONE_RETURN_IF_ERROR(OpenOutput(options, /*executable=*/false).status());
  RunningOptions running;
  static_cast<CommonOptions&>(running) = options;
  HONE_ASSIGN_OR_RETURN(const OnBoard ready, PrepareForBoard(running, {}));
  TuneResult result = {.model = options.model, .target = ready.target};
  HONE_ASSIGN_OR_RETURN(result.database, WritableDatabasePath(options));
  HONE_ASSIGN_OR_RETURN(
      const auto database,
      autotuner::OpenDatabase(result.database, autotuner::DatabaseAccess::kWrite));
  absl::StatusOr<autotuner::TuneSummary> summary = autotuner::TuneC(
      ready.network, ready.inputs, ready.target, ready.board, *database, StartSearch(options));
  options.listener->SearchEnds();
  HONE_RETURN_IF_ERROR(At(options.model, summary.status()));
  result.summary = *std::move(summary);
  if (options.output.empty() || result.summary.end == autotuner::TuneEnd::kStopped) return result;
  CompileOptions compiling;
  static_cast<CommonOptions&>(compiling) = options;
  HONE_RETURN_IF_ERROR(CompileToC(compiling).status());
  return result;
}

}  // namespace hone::api
