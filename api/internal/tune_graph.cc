#include "api/internal/tune_graph.h"

#include "models/ranker/pretrained.h"
#include "support/status.h"

namespace hone::api {

std::optional<double> TimeLimit(const TuneOptions& options) {
  constexpr double kDefaultSeconds = 180;
  return options.seconds || options.trials ? options.seconds : kDefaultSeconds;
}

absl::StatusOr<TuneSummary> TuneGraph(const TuneOptions& options, const KernelGraph& graph,
                                      const Target& target, Database& database, Device& device) {
  HONE_ASSIGN_OR_RETURN(const Ranker pretrained, PretrainedRanker(target));
  Listener& listener = *options.listener;
  const hone::TuneOptions search{
      .seconds = TimeLimit(options),
      .trials = options.trials,
      .seed = options.seed,
      .only_missing = options.missing,
      .stop_early = !options.no_early_stop,
      .shard = options.shard,
      .on_progress = [&](const TuneProgress& progress) { listener.SearchProgresses(progress); },
      .stop = listener.SearchStarts(TimeLimit(options), options.trials)};
  absl::StatusOr<TuneSummary> summary =
      hone::Tune(graph, target, pretrained, database, device, search);
  listener.SearchEnds();
  HONE_RETURN_IF_ERROR(summary.status());
  for (const std::string& warning : summary->warnings) listener.Warn(warning);
  return summary;
}

}  // namespace hone::api
