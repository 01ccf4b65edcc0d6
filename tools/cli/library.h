// From a network and the user's records to a library: the part that all commands share.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/schedule_source.h"
#include "compiler/target/target.h"
#include "support/files.h"
#include "tools/cli/options.h"
#include "tools/cli/results.h"

namespace hone {

// Null if --db was not given and the user has never tuned.
absl::StatusOr<std::unique_ptr<Database>> OpenRecords(const CommonOptions& options);

// Answers from `records`, which may be null, and otherwise from the estimate. If `strict`, a
// workload without a record is an error.
absl::StatusOr<std::unique_ptr<ScheduleSource>> FindSchedules(Database* records,
                                                              const KernelGraph& graph,
                                                              const Target& target, bool strict);

// Compiles into `file` and commits it.
absl::StatusOr<CompileResult> WriteLibrary(const CommonOptions& options, const Network& network,
                                           const Target& target, const ScheduleSource& schedules,
                                           OutputFile& file);

}  // namespace hone
