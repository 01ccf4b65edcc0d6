#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "api/tune.h"
#include "autotuner/tune.h"

namespace hone::api {

std::optional<double> TimeLimit(const TuneOptions& options);

// One search, which the listener follows and may stop.
absl::StatusOr<TuneSummary> TuneGraph(const TuneOptions& options, const KernelGraph& graph,
                                      const Target& target, Database& database, Device& device);

}  // namespace hone::api
