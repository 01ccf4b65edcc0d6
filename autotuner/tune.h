// The autotuner's entry point.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "autotuner/database/database.h"
#include "autotuner/tuning.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/target/target.h"

namespace hone {

// Searches for faster schedules on this machine, going on from what `database` holds and adding
// each trial to it. Afterwards, compile with RecordedSchedules; unless tuning was stopped, no
// workload misses. A target that this machine cannot run is refused.
//
// `worker_command` is a program's path and arguments. That program must call RunWorker.
absl::StatusOr<TuneSummary> Tune(const KernelGraph& network, const Target& target,
                                 const Ranker& pretrained, Database& database,
                                 const std::vector<std::string>& worker_command,
                                 const TuneOptions& options);

}  // namespace hone
