#pragma once

#include "absl/status/statusor.h"
#include "api/bench.h"
#include "api/machine/machine.h"
#include "api/options.h"
#include "autotuner/database/database.h"
#include "compiler/target/target.h"

namespace hone::api {

// Tunes the command's model, compiles it to the command's output, and times that on seeded inputs.
absl::StatusOr<BenchedNetwork> BenchNetwork(const TuneOptions& options, Machine& machine,
                                            const Target& target, autotuner::Database& records);

}  // namespace hone::api
