#pragma once

#include "absl/status/statusor.h"
#include "autotuner/tune.h"
#include "tools/cli/options.h"

namespace hone {

// Shows the progress and the warnings. Ctrl-C or SIGTERM ends it early, with TuneEnd::kStopped.
absl::StatusOr<TuneSummary> TuneWithProgress(const TuneCommand& command, const KernelGraph& graph,
                                             const Target& target, Database& database,
                                             Device& device);

}  // namespace hone
