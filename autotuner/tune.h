// The autotuner's entry point.
#pragma once

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "autotuner/database/database.h"
#include "autotuner/tuning.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/target/target.h"
#include "rpc/worker/device.h"

namespace hone::autotuner {

// Searches for faster schedules on `device`, going on from what `database` holds and adding
// each trial to it. Afterwards, compile with RecordedSchedules; unless tuning was stopped, no
// workload misses. The device must be able to run `target`.
absl::StatusOr<TuneSummary> Tune(const passes::KernelGraph& network, const Target& target,
                                 const Ranker& pretrained, Database& database, rpc::Device& device,
                                 const TuneOptions& options);

}  // namespace hone::autotuner
