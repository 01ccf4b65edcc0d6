#include <algorithm>
#include <cstddef>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/codegen/link_model.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/frontend/npz.h"
#include "runtime/runner/loaded_model.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/cli/library.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/results.h"

namespace hone {
namespace {

constexpr int kDefaultProfileRuns = 20;

// A model that is ready to run, and its inputs in order.
struct Prepared {
  LoadedModel model;
  std::vector<Array> inputs;
};

absl::StatusOr<std::vector<ModelTensor>> ToTensors(
    std::span<const TensorDescription> descriptions) {
  std::vector<ModelTensor> tensors;
  for (const auto& [name, api_type, shape] : descriptions) {
    const std::optional<DType> type = FromApiType(api_type);
    if (!type) return UnsupportedError("'", name, "' has a type that this hone does not know");
    tensors.push_back({.name = name, .type = *type, .shape = shape});
  }
  return tensors;
}

absl::StatusOr<std::vector<Array>> ChooseInputs(const RunCommand& command,
                                                std::span<const ModelTensor> inputs,
                                                std::span<const NamedArray> given) {
  const bool seeded = command.input.empty();
  absl::StatusOr<std::vector<Array>> arrays =
      seeded ? SeededInputs(inputs) : MatchInputs(inputs, given);
  HONE_RETURN_IF_ERROR(At(seeded ? command.model : command.input, arrays.status()));
  return arrays;
}

absl::StatusOr<Prepared> PrepareLibrary(const RunCommand& command,
                                        std::span<const NamedArray> given) {
  HONE_ASSIGN_OR_RETURN(LoadedModel model, LoadedModel::Load(command.model, command.threads));
  HONE_ASSIGN_OR_RETURN(const std::vector<ModelTensor> tensors,
                        ToTensors(model.description().inputs));
  HONE_ASSIGN_OR_RETURN(std::vector<Array> inputs, ChooseInputs(command, tensors, given));
  return Prepared{.model = std::move(model), .inputs = std::move(inputs)};
}

absl::StatusOr<Prepared> PrepareSource(const RunCommand& command,
                                       std::span<const NamedArray> given) {
  HONE_ASSIGN_OR_RETURN(const Target target, ResolveTarget(command.target, command.threads));
  HONE_RETURN_IF_ERROR(CheckHostCanRun(target));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Database> records, OpenRecords(command));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command, given));
  std::vector<ModelTensor> tensors;
  for (const Binding& parameter : module.main().parameters()) {
    tensors.push_back({.name = parameter.As<ParameterNode>()->name,
                       .type = parameter.type.dtype(),
                       .shape = parameter.type.shape()});
  }
  HONE_ASSIGN_OR_RETURN(std::vector<Array> inputs, ChooseInputs(command, tensors, given));

  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<ScheduleSource> schedules,
                        FindSchedules(records.get(), network.graph, target, /*strict=*/false));
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string path = folder.path() + "/model.so";
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(const CompileResult compiled,
                        WriteLibrary(command, network, target, *schedules, file));
  HONE_ASSIGN_OR_RETURN(LoadedModel model, LoadedModel::Load(path, command.threads));
  PrintNote(absl::StrCat("compiled ", DescribeOrigins(compiled)));
  return Prepared{.model = std::move(model), .inputs = std::move(inputs)};
}

absl::StatusOr<Latency> MeasureLatency(LoadedModel& model, int runs) {
  HONE_ASSIGN_OR_RETURN(std::vector<double> seconds, model.Time(runs));
  std::ranges::sort(seconds);
  return Latency{.runs = runs,
                 .median_seconds = std::midpoint(seconds[(runs - 1) / 2], seconds[runs / 2]),
                 .min_seconds = seconds.front(),
                 .max_seconds = seconds.back()};
}

absl::StatusOr<std::vector<KernelProfile>> MeasureKernels(LoadedModel& model, int runs) {
  HONE_ASSIGN_OR_RETURN(const std::vector<double> seconds, model.Profile(runs));
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  std::vector<KernelProfile> profile;
  for (const KernelDescription& kernel : model.description().kernels) {
    const double time = seconds[profile.size()];
    const std::vector<std::string> lines = absl::StrSplit(kernel.description, '\n');
    profile.push_back({.name = kernel.name,
                       .description = lines.front(),
                       .nodes = {lines.begin() + 1, lines.end()},
                       .seconds = time,
                       .share = time > 0 ? time / total : 0,
                       .gflops = time > 0 ? static_cast<double>(kernel.flops) / time / 1e9 : 0});
  }
  return profile;
}

// The outputs in the result borrow the model's memory.
absl::StatusOr<RunResult> Run(const RunCommand& command, Prepared& prepared) {
  LoadedModel& model = prepared.model;
  for (size_t i = 0; i < prepared.inputs.size(); ++i) {
    HONE_RETURN_IF_ERROR(model.SetInput(model.description().inputs[i], prepared.inputs[i].data()));
  }
  RunResult result;
  result.model = command.model;
  result.threads = model.threads();

  const int timed_runs =
      command.repeat == 0 && command.profile ? kDefaultProfileRuns : command.repeat;
  const int warm_up_runs = timed_runs == 0 ? 1 : 2 + timed_runs / 10;
  for (int run = 0; run < warm_up_runs; ++run) HONE_RETURN_IF_ERROR(model.Run());
  if (timed_runs > 0) {
    HONE_ASSIGN_OR_RETURN(result.latency, MeasureLatency(model, timed_runs));
  }
  if (command.profile) {
    constexpr int kMaxProfileRuns = 1000;  // Each keeps a time for every kernel.
    HONE_ASSIGN_OR_RETURN(result.profile,
                          MeasureKernels(model, std::min(timed_runs, kMaxProfileRuns)));
  }

  HONE_ASSIGN_OR_RETURN(const std::vector<ModelTensor> outputs,
                        ToTensors(model.description().outputs));
  for (const auto& [name, type, shape] : outputs) {
    const std::byte* data = model.Output(result.outputs.size()).data();
    result.outputs.push_back({.name = name, .array = Array(type, shape, data, /*owner=*/nullptr)});
  }
  return result;
}

}  // namespace

absl::Status Execute(const RunCommand& command) {
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file,
                        OpenOutput(command, /*executable=*/false, command.input));
  std::vector<NamedArray> given;
  if (!command.input.empty()) {
    HONE_ASSIGN_OR_RETURN(given, ReadNpz(command.input));
  }
  HONE_ASSIGN_OR_RETURN(Prepared prepared, IsLibrary(command.model)
                                               ? PrepareLibrary(command, given)
                                               : PrepareSource(command, given));
  const absl::StatusOr<RunResult> result = Run(command, prepared);
  HONE_RETURN_IF_ERROR(At(command.model, result.status()));
  if (file) {
    HONE_RETURN_IF_ERROR(WriteNpz(result->outputs, *file));
    HONE_RETURN_IF_ERROR(file->Commit());
  }
  return PrintResult(command.json ? ToJson(*result) : ToText(*result));
}

}  // namespace hone
