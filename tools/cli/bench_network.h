#pragma once

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "compiler/target/target.h"
#include "tools/cli/bench_result.h"
#include "tools/cli/machine.h"
#include "tools/cli/options.h"

namespace hone {

// Tunes the command's model, compiles it to the command's output, and times that on seeded inputs.
absl::StatusOr<BenchedNetwork> BenchNetwork(const TuneCommand& command, Machine& machine,
                                            const Target& target, Database& records);

}  // namespace hone
