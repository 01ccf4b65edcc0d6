#include "api/internal/tune_graph.h"

#include "models/ranker/pretrained.h"
#include "support/status.h"

namespace hone::api {

std::optional<double> TimeLimit(const TuneOptions& options) {
  constexpr double kDefaultSeconds = 180;
  return options.seconds || options.trials ? options.seconds : kDefaultSeconds;
}

autotuner::TuneOptions StartSearch(const TuneOptions& options) {
  Listener& listener = *options.listener;
  return {.seconds = TimeLimit(options),
          .trials = options.trials,
          .seed = options.seed,
          .only_missing = options.missing,
          .stop_early = !options.no_early_stop,
          .shard = options.shard,
          .on_progress =
              [&listener](const autotuner::TuneProgress& progress) {
                listener.SearchProgresses(progress);
              },
          .stop = listener.SearchStarts(TimeLimit(options), options.trials)};
}

absl::StatusOr<autotuner::TuneSummary> TuneGraph(const TuneOptions& options,
                                                 const passes::KernelGraph& graph,
                                                 const Target& target,
                                                 autotuner::Database& database,
                                                 rpc::Device& device) {
  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker pretrained, models::PretrainedRanker(target));
  Listener& listener = *options.listener;

  absl::StatusOr<autotuner::TuneSummary> summary =
      hone::autotuner::Tune(graph, target, pretrained, database, device, StartSearch(options));
  listener.SearchEnds();
  HONE_RETURN_IF_ERROR(summary.status());
  for (const std::string& warning : summary->warnings) listener.Warn(warning);
  return summary;
}

}  // namespace hone::api
