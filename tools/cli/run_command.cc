#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "autotuner/measure/machine_limits.h"
#include "compiler/codegen/link_model.h"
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
#include "tools/cli/running.h"
#include "tools/cli/target_choice.h"

namespace hone {
namespace {

constexpr int kDefaultProfileRuns = 20;

// A model that is ready to run, and its inputs in order.
struct Prepared {
  std::unique_ptr<Machine> machine;
  std::unique_ptr<RunnableModel> model;
  std::vector<Array> inputs;
};

absl::StatusOr<Prepared> PrepareLibrary(const RunCommand& command,
                                        std::span<const NamedArray> given) {
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Machine> machine, OpenMachine(command));
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<RunnableModel> model,
                        machine->Load(command.model, command.threads));
  HONE_ASSIGN_OR_RETURN(std::vector<ModelTensor> tensors, ToTensors(model->description().inputs));
  HONE_ASSIGN_OR_RETURN(tensors, WithShapes(std::move(tensors), command.input_shapes));
  HONE_ASSIGN_OR_RETURN(const TestingNotes notes, TestingNotesOf(command.model));
  HONE_ASSIGN_OR_RETURN(std::vector<Array> inputs,
                        ChooseInputs(command, tensors, notes.seeds, given));
  return Prepared{std::move(machine), std::move(model), std::move(inputs)};
}

absl::StatusOr<Prepared> PrepareSource(const RunCommand& command,
                                       std::span<const NamedArray> given) {
  HONE_ASSIGN_OR_RETURN(TargetRecords records, OpenRecords(command));
  const Target& target = records.target;
  HONE_RETURN_IF_ERROR(CheckCanRun(*records.machine, target));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command, given));
  HONE_ASSIGN_OR_RETURN(std::vector<Array> inputs,
                        ChooseInputs(command, InputsOf(module), SeedsOf(module), given));

  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  HONE_ASSIGN_OR_RETURN(const NetworkSchedules schedules,
                        FindSchedules(*records.database, network.graph, target, /*strict=*/false));
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<RunnableModel> model,
                        CompileAndLoad(command, network, *records.machine, target, schedules));
  return Prepared{std::move(records.machine), std::move(model), std::move(inputs)};
}

// The model's vector width and threads. A library may name a processor that this hone does not
// know, or one whose virtual machine hid some of its instructions.
absl::StatusOr<Target> TargetOf(const RunnableModel& model, const Machine& machine) {
  absl::StatusOr<Target> named = machine.ChooseCpu(model.description().cpu, model.threads());
  if (named.ok() && machine.CheckCpuCanRun(*named).ok()) return named;
  return machine.ChooseCpu("host", model.threads());
}

absl::StatusOr<ModelProfile> DescribeKernels(const RunnableModel& model, Machine& machine,
                                             const std::vector<double>& seconds) {
  ModelProfile profile;
  if (!NamesGpu(model.description().cpu)) {
    HONE_ASSIGN_OR_RETURN(const Target target, TargetOf(model, machine));
    HONE_ASSIGN_OR_RETURN(profile.limits, machine.Limits(target));
  }
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  for (const KernelDescription& kernel : model.description().kernels) {
    const double time = seconds[profile.kernels.size()];
    const auto flops = static_cast<double>(kernel.flops);
    const double least = profile.limits.IsKnown() ? profile.limits.RooflineSeconds(
                                                        flops, static_cast<double>(kernel.bytes))
                                                  : 0;
    const std::vector<std::string> lines = absl::StrSplit(kernel.description, '\n');
    profile.kernels.push_back({.name = kernel.name,
                               .description = lines.front(),
                               .nodes = {lines.begin() + 1, lines.end()},
                               .flops = kernel.flops,
                               .bytes = kernel.bytes,
                               .seconds = time,
                               .share = time > 0 ? time / total : 0,
                               .gflops = time > 0 ? flops / time / 1e9 : 0,
                               .roofline = time > 0 ? least / time : 0,
                               .memory_bound = least > profile.limits.RooflineSeconds(flops, 0)});
  }
  return profile;
}

// The outputs in the result borrow the model's memory.
absl::StatusOr<RunResult> Run(const RunCommand& command, Prepared& prepared) {
  constexpr int kMaxProfileRuns = 1000;  // Each keeps a time for every kernel.
  const int timed = command.repeat == 0 && command.profile ? kDefaultProfileRuns : command.repeat;
  const RunPlan plan = {.warm_up = timed == 0 ? 1 : 2 + timed / 10,
                        .timed = timed,
                        .profiled = command.profile ? std::min(timed, kMaxProfileRuns) : 0};
  RunnableModel& model = *prepared.model;
  HONE_ASSIGN_OR_RETURN(ModelRun run, model.Run(prepared.inputs, plan));
  RunResult result{
      .model = command.model, .threads = model.threads(), .outputs = std::move(run.outputs)};
  result.is_emulated = prepared.machine->is_emulated();
  if (timed > 0 && result.is_emulated) PrintWarning(kEmulatedWarning);
  if (timed > 0) result.latency = SummarizeLatency(std::move(run.times.calls));
  if (command.profile) {
    HONE_ASSIGN_OR_RETURN(result.profile,
                          DescribeKernels(model, *prepared.machine, run.times.kernels));
  }
  return result;
}

}  // namespace

absl::Status Execute(const RunCommand& command) {
  const FileInUse inputs{command.input, "the file of inputs"};
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file,
                        OpenOutput(command, {.flag = "-o", .path = command.output}, {inputs}));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> trace,
                        OpenOutput(command, {.flag = "--trace", .path = command.trace},
                                   {inputs, {command.output, "the file of outputs"}}));
  HONE_ASSIGN_OR_RETURN(const std::vector<NamedArray> given, ReadInputs(command));
  HONE_ASSIGN_OR_RETURN(Prepared prepared, IsLibrary(command.model)
                                               ? PrepareLibrary(command, given)
                                               : PrepareSource(command, given));
  const absl::StatusOr<RunResult> result = Run(command, prepared);
  HONE_RETURN_IF_ERROR(At(command.model, result.status()));
  if (file) {
    HONE_RETURN_IF_ERROR(WriteNpz(result->outputs, *file));
    HONE_RETURN_IF_ERROR(file->Commit());
  }
  if (const std::optional<ModelProfile>& profile = result->profile; trace && profile) {
    HONE_RETURN_IF_ERROR(trace->Append(ToChromeTrace(command.model, *profile)));
    HONE_RETURN_IF_ERROR(trace->Commit());
  }
  return PrintResult(command.json ? ToJson(*result) : ToText(*result));
}

}  // namespace hone
