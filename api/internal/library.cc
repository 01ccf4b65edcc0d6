#include "api/internal/library.h"

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/internal/paths.h"
#include "api/machine/target_choice.h"
#include "autotuner/database/frozen.h"
#include "autotuner/database/schema.h"
#include "autotuner/predicted_schedules.h"
#include "autotuner/tune_c.h"
#include "compiler/target/c_target.h"
#include "models/ranker/pretrained.h"
#include "support/status.h"
#include "support/units.h"

namespace hone::api {
namespace {

absl::Status RefuseMisses(const passes::KernelGraph& graph,
                          std::span<const std::optional<autotuner::Miss>> misses) {
  const std::vector<std::string> workloads = driver::DescribeWorkloads(graph);
  // A check takes no time to speak of, and the records of earlier releases have none.
  std::vector<bool> is_check(misses.size());
  for (const passes::WorkloadCall& call : graph.calls) is_check[call.workload] = call.IsCheck();
  std::string list;
  int count = 0;
  for (size_t i = 0; i < misses.size(); ++i) {
    if (!misses[i] || is_check[i]) continue;
    absl::StrAppend(&list, "\n  ", workloads[i], ": ", autotuner::Describe(*misses[i]));
    ++count;
  }
  if (count == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "--strict: no record for ", count, " of ", FormatCount(std::ssize(misses), "kernel"),
      "; run 'hone tune' with the same --db, --target, --threads and shapes", list));
}

}  // namespace

absl::StatusOr<autotuner::SqlConnection> ConnectToRead(const CommonOptions& options) {
  HONE_RETURN_IF_ERROR(RefuseTvmLog(options.database));
  const std::string path = DatabasePath(options);
  absl::StatusOr<autotuner::SqlConnection> sql =
      autotuner::ConnectToDatabase(path, autotuner::DatabaseAccess::kRead);
  if (options.database.empty() && (path.empty() || absl::IsNotFound(sql.status()))) {
    return autotuner::ConnectToMemory(path);
  }
  return sql;
}

absl::StatusOr<TargetRecords> OpenRecords(const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Machine> machine, OpenMachine(options));
  if (autotuner::IsFrozenFile(options.database)) {
    HONE_ASSIGN_OR_RETURN(autotuner::FrozenFile frozen,
                          autotuner::ReadFrozenFile(options.database));
    if (options.threads != 0 && !frozen.target.gpu) frozen.target.threads = options.threads;
    if (!options.target.empty()) {
      CommonOptions chosen = options;
      if (!frozen.target.gpu && !NamesGpu(options.target)) chosen.threads = frozen.target.threads;
      HONE_ASSIGN_OR_RETURN(frozen.target, ChooseTarget(*machine, chosen));
    }
    return TargetRecords{std::move(machine), std::move(frozen.target), std::move(frozen.records)};
  }
  TargetRecords records{.machine = std::move(machine)};
  HONE_ASSIGN_OR_RETURN(records.target, ChooseTarget(*records.machine, options));
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql, ConnectToRead(options));
  records.database = autotuner::MakeDatabase(std::move(sql));
  return records;
}

absl::StatusOr<NetworkSchedules> FindSchedules(const CommonOptions& options,
                                               autotuner::Database& records,
                                               const passes::KernelGraph& graph,
                                               const Target& target, bool strict) {
  NetworkSchedules schedules;
  HONE_ASSIGN_OR_RETURN(schedules.source,
                        autotuner::RecordedSchedules::Load(records, graph, target));
  if (strict) HONE_RETURN_IF_ERROR(RefuseMisses(graph, schedules.source.misses()));
  const std::vector<const Workload*> unserved = schedules.source.Unserved(graph);
  if (unserved.empty()) return schedules;

  HONE_ASSIGN_OR_RETURN(const autotuner::Ranker pretrained, models::PretrainedRanker(target));
  HONE_ASSIGN_OR_RETURN(
      autotuner::PredictedSchedules predicted,
      autotuner::PredictedSchedules::Create(pretrained, records, unserved, target));
  if (predicted.model().is_unusable) options.listener->Warn(autotuner::kUnusableRankerWarning);
  schedules.cost_model = {predicted.model().trained_records, predicted.nearby_records()};
  schedules.source.FallBackOn(
      std::make_shared<autotuner::PredictedSchedules>(std::move(predicted)));
  return schedules;
}

absl::StatusOr<std::vector<std::optional<schedule::Trace>>> FindSchedulesForC(
    const CommonOptions& options, const passes::KernelGraph& graph) {
  const Target target = TargetInC(options.target);
  // No processor is named, so nothing can have been tuned for it.
  if (target.cpu == "c") return std::vector<std::optional<schedule::Trace>>(graph.workloads.size());
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql, ConnectToRead(options));
  return autotuner::RecordedSchedulesForC(*autotuner::MakeDatabase(std::move(sql)), graph, target);
}

std::vector<KernelSource> DescribeSources(const passes::KernelGraph& graph,
                                          const autotuner::RecordedSchedules& schedules) {
  std::vector<KernelSource> kernels(graph.workloads.size());
  for (const passes::WorkloadCall& call : graph.calls) {
    KernelSource& kernel = kernels[call.workload];
    if (!kernel.name.empty()) continue;
    kernel = {driver::KernelName(call.workload), call.description,
              WorkloadKey(graph.workloads[call.workload]), SourceKind::kRecord, ""};
    if (const std::optional<autotuner::RelatedSchedule>& related =
            schedules.related()[call.workload]) {
      kernel.kind = SourceKind::kRelated;
      kernel.reason = absl::StrCat("tuned for ", related->cpu, " with ",
                                   FormatCount(related->threads, "thread"));
    } else if (const std::optional<autotuner::Miss>& miss = schedules.misses()[call.workload]) {
      kernel.kind = SourceKind::kEstimate;
      kernel.reason = autotuner::Describe(*miss);
    }
  }
  return kernels;
}

absl::StatusOr<CompiledVariants> CompileVariants(const CommonOptions& options,
                                                 const driver::Network& network,
                                                 std::span<const Variant> variants) {
  std::vector<codegen::ModelImage> images;
  std::vector<CompileResult> results;
  for (const auto& [target, schedules, kept] : variants) {
    absl::StatusOr<codegen::ModelImage> image =
        driver::CompileImage(network.graph, network.names, target, schedules.source,
                             images.empty() ? "" : absl::StrCat("_target", images.size()), kept);
    HONE_RETURN_IF_ERROR(At(options.model, image.status()));
    results.push_back({.model = options.model,
                       .output = options.output,
                       .target = target,
                       .calls = std::ssize(network.graph.calls),
                       .kernels = DescribeSources(network.graph, schedules.source),
                       .cost_model = schedules.cost_model,
                       .weight_bytes = image->weight_bytes,
                       .arena_bytes = image->arena_bytes,
                       .has_open_sizes = std::ranges::any_of(
                           network.graph.workloads,
                           [](const Workload& workload) { return workload.symbol_count > 0; })});
    images.push_back(*std::move(image));
  }
  CompiledVariants compiled = {.images = std::move(images), .result = results.front()};
  compiled.result.other_targets.assign(results.begin() + 1, results.end());
  return compiled;
}

absl::StatusOr<CompileResult> WriteLibrary(const driver::Network& network,
                                           CompiledVariants compiled, OutputFile& file) {
  compiled.images.front().manifest =
      driver::WriteManifest(compiled.images, network.graph, network.sources);
  HONE_RETURN_IF_ERROR(At(compiled.result.model, codegen::WriteModel(compiled.images, file)));
  compiled.result.library_bytes = file.size();
  HONE_RETURN_IF_ERROR(file.Commit());
  return std::move(compiled.result);
}

absl::StatusOr<CompileResult> WriteLibrary(const CommonOptions& options,
                                           const driver::Network& network, const Target& target,
                                           const NetworkSchedules& schedules, OutputFile& file) {
  const Variant only = {target, schedules};
  HONE_ASSIGN_OR_RETURN(CompiledVariants compiled, CompileVariants(options, network, {&only, 1}));
  return WriteLibrary(network, std::move(compiled), file);
}

}  // namespace hone::api
