// From a network and the user's records to a library: the part that all commands share.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "api/compile.h"
#include "api/machine/machine.h"
#include "api/options.h"
#include "autotuner/database/database.h"
#include "autotuner/database/recorded_schedules.h"
#include "autotuner/database/sqlite.h"
#include "compiler/driver/pipeline.h"
#include "compiler/target/target.h"
#include "support/files.h"

namespace hone::api {

struct TargetRecords {
  std::unique_ptr<Machine> machine;
  Target target;
  std::unique_ptr<autotuner::Database> database;
};

// --db, or the user's own database. That is empty if the user has never tuned.
absl::StatusOr<autotuner::SqlConnection> ConnectToRead(const CommonOptions& options);

// For reading. If --db is a file of frozen schedules, its target and threads are the defaults.
absl::StatusOr<TargetRecords> OpenRecords(const CommonOptions& options);

struct NetworkSchedules {
  autotuner::RecordedSchedules source;  // It falls back on the cost model.
  CostModelSource cost_model;
};

// If `strict`, a workload without a record of its own is an error.
absl::StatusOr<NetworkSchedules> FindSchedules(const CommonOptions& options,
                                               autotuner::Database& records,
                                               const passes::KernelGraph& graph,
                                               const Target& target, bool strict);

// For --target c: each workload's record, if it has one.
absl::StatusOr<std::vector<std::optional<schedule::Trace>>> FindSchedulesForC(
    const CommonOptions& options, const passes::KernelGraph& graph);

// For each of the graph's workloads.
std::vector<KernelSource> DescribeSources(const passes::KernelGraph& graph,
                                          const autotuner::RecordedSchedules& schedules);

// One of the targets that a library holds code for.
struct Variant {
  const Target& target;
  const NetworkSchedules& schedules;
  driver::KeptKernels* kept = nullptr;
};

struct CompiledVariants {
  std::vector<codegen::ModelImage> images;
  CompileResult result;
};

// The library will try them in this order.
absl::StatusOr<CompiledVariants> CompileVariants(const CommonOptions& options,
                                                 const driver::Network& network,
                                                 std::span<const Variant> variants);

// These commit `file`. The second compiles first, for one target.
absl::StatusOr<CompileResult> WriteLibrary(const driver::Network& network,
                                           CompiledVariants compiled, OutputFile& file);
absl::StatusOr<CompileResult> WriteLibrary(const CommonOptions& options,
                                           const driver::Network& network, const Target& target,
                                           const NetworkSchedules& schedules, OutputFile& file);

}  // namespace hone::api
