#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "api/tune.h"
#include "autotuner/tune.h"

namespace hone::api {

std::optional<double> TimeLimit(const TuneOptions& options);

// One search, which the listener follows and may stop.
absl::StatusOr<autotuner::TuneSummary> TuneGraph(const TuneOptions& options,
                                                 const passes::KernelGraph& graph,
                                                 const Target& target,
                                                 autotuner::Database& database,
                                                 rpc::Device& device);

// Tells the listener, which must also hear when the search ends.
autotuner::TuneOptions StartSearch(const TuneOptions& options);

}  // namespace hone::api
