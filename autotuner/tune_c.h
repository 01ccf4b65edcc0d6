// Tunes C by the instructions that it takes on an emulated board.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "autotuner/tuning.h"
#include "compiler/driver/embedded/board.h"

namespace hone::autotuner {

// Records and summaries hold times, so there an instruction counts as a nanosecond.
inline constexpr double kSecondsOfInstruction = 1e-9;

// For each of the graph's workloads, its best record that still applies.
absl::StatusOr<std::vector<std::optional<schedule::Trace>>> RecordedSchedulesForC(
    Database& database, const passes::KernelGraph& graph, const Target& target);

// Each run of the whole network tries a new schedule for every kernel.
absl::StatusOr<TuneSummary> TuneC(const driver::Network& network, std::span<const Array> inputs,
                                  const Target& target, const driver::Board& board,
                                  Database& database, const TuneOptions& options);

}  // namespace hone::autotuner
