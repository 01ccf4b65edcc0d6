#include "api/run.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "api/descriptions.h"
#include "api/internal/in_simulator.h"
#include "api/internal/inputs.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/on_board.h"
#include "api/internal/paths.h"
#include "api/internal/running.h"
#include "api/machine/target_choice.h"
#include "autotuner/measure/machine_limits.h"
#include "compiler/codegen/link/model.h"
#include "compiler/frontend/arrays/npz.h"
#include "host/loaded_model.h"
#include "support/status.h"

namespace hone::api {
namespace {

constexpr int kDefaultProfileRuns = 20;

// A model that is ready to run, and its inputs in order.
struct Prepared {
  std::unique_ptr<Machine> machine;
  std::unique_ptr<RunnableModel> model;
  std::vector<Array> inputs;
};

// Takes the arrays for these inputs out of `given`.
absl::StatusOr<std::map<size_t, Array>> TakeOptionalInputs(
    std::span<const codegen::ModelTensor> optional, std::vector<frontend::NamedArray>& given) {
  std::map<size_t, Array> arrays;
  for (size_t number = 0; number < optional.size(); ++number) {
    const auto found = std::ranges::find(given, optional[number].name, &frontend::NamedArray::name);
    if (found == given.end()) continue;
    HONE_ASSIGN_OR_RETURN(const std::vector<Array> matched,
                          MatchInputs(optional.subspan(number, 1), {&*found, 1}));
    arrays[number] = matched[0];
    given.erase(found);
  }
  return arrays;
}

absl::StatusOr<Prepared> PrepareLibrary(const RunOptions& options,
                                        std::vector<frontend::NamedArray> given) {
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Machine> machine, OpenMachine(options));
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<RunnableModel> model,
                        machine->Load(options.model, options.threads));
  HONE_ASSIGN_OR_RETURN(std::vector<codegen::ModelTensor> tensors,
                        ToTensors(model->description().inputs));
  HONE_ASSIGN_OR_RETURN(tensors, WithShapes(std::move(tensors), options.input_shapes));
  HONE_ASSIGN_OR_RETURN(const auto optional, ToTensors(model->description().optional_inputs));
  HONE_ASSIGN_OR_RETURN(auto arrays, TakeOptionalInputs(optional, given));
  model->SetOptionalInputs(std::move(arrays));
  HONE_ASSIGN_OR_RETURN(const driver::TestingNotes notes, TestingNotesOf(options.model));
  HONE_ASSIGN_OR_RETURN(std::vector<Array> inputs,
                        ChooseInputs(options, tensors, notes.seeds, given));
  return Prepared{std::move(machine), std::move(model), std::move(inputs)};
}

absl::StatusOr<Prepared> PrepareSource(const RunOptions& options,
                                       std::vector<frontend::NamedArray> given) {
  HONE_ASSIGN_OR_RETURN(TargetRecords records, OpenRecords(options));
  const Target& target = records.target;
  HONE_RETURN_IF_ERROR(CheckCanRun(*records.machine, target));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(options, given));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, BuildNetwork(options, std::move(module)));
  const passes::KernelGraph& graph = network.graph;
  HONE_ASSIGN_OR_RETURN(auto arrays,
                        TakeOptionalInputs(codegen::OptionalInputsOf(graph.control), given));
  std::vector<IntegerRange> seeds;
  for (const passes::Port& input : graph.inputs) seeds.push_back(input.seeds);
  HONE_ASSIGN_OR_RETURN(
      std::vector<Array> inputs,
      ChooseInputs(options, driver::NameTensors(graph.inputs, network.names.inputs), seeds, given));
  HONE_ASSIGN_OR_RETURN(
      const NetworkSchedules schedules,
      FindSchedules(options, *records.database, network.graph, target, /*strict=*/false));
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<RunnableModel> model,
                        CompileAndLoad(options, network, *records.machine, target, schedules));
  model->SetOptionalInputs(std::move(arrays));
  return Prepared{std::move(records.machine), std::move(model), std::move(inputs)};
}

// The model's vector width and threads. A library may name a processor that this hone does not
// know, or one whose virtual machine hid some of its instructions.
absl::StatusOr<Target> TargetOf(const RunnableModel& model, Machine& machine) {
  if (const std::string& cpu = model.description().cpu; NamesGpu(cpu)) {
    // A library also runs on other devices than its own.
    CommonOptions options;
    options.target = cpu;
    if (absl::StatusOr<Target> own = ChooseMeasuredTarget(machine, options, ""); own.ok())
      return own;
    options.target = cpu.substr(0, cpu.find(':'));
    return ChooseMeasuredTarget(machine, options, "a roofline runs code");
  }
  absl::StatusOr<Target> named = machine.ChooseCpu(model.description().cpu, model.threads());
  if (named.ok() && machine.CheckCpuCanRun(*named).ok()) return named;
  return machine.ChooseCpu("host", model.threads());
}

absl::StatusOr<ModelProfile> DescribeKernels(const RunnableModel& model, Machine& machine,
                                             const std::vector<double>& seconds) {
  ModelProfile profile;
  HONE_ASSIGN_OR_RETURN(const Target target, TargetOf(model, machine));
  HONE_ASSIGN_OR_RETURN(profile.limits, machine.Limits(target));
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  for (const host::KernelDescription& kernel : model.description().kernels) {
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
absl::StatusOr<RunResult> Run(const RunOptions& options, Prepared& prepared) {
  const bool profiles = options.profile || !options.trace.empty();
  constexpr int kMaxProfileRuns = 1000;  // Each keeps a time for every kernel.
  const int timed = options.repeat == 0 && profiles ? kDefaultProfileRuns : options.repeat;
  const host::RunPlan plan = {.warm_up = timed == 0 ? 1 : 2 + timed / 10,
                              .timed = timed,
                              .profiled = profiles ? std::min(timed, kMaxProfileRuns) : 0};
  RunnableModel& model = *prepared.model;
  HONE_ASSIGN_OR_RETURN(ModelRun run, model.Run(prepared.inputs, plan));
  RunResult result{
      .model = options.model, .threads = model.threads(), .outputs = std::move(run.outputs)};
  result.is_emulated = prepared.machine->is_emulated();
  if (timed > 0 && result.is_emulated) options.listener->Warn(kEmulatedWarning);
  if (timed > 0) result.latency = SummarizeLatency(std::move(run.times.calls));
  if (profiles) {
    HONE_ASSIGN_OR_RETURN(result.profile,
                          DescribeKernels(model, *prepared.machine, run.times.kernels));
  }
  return result;
}

absl::Status SaveOutputs(const RunResult& result, std::optional<OutputFile>& file) {
  if (!file) return absl::OkStatus();
  HONE_RETURN_IF_ERROR(frontend::WriteNpz(result.outputs, *file));
  return file->Commit();
}

}  // namespace

absl::StatusOr<RunResult> Run(const RunOptions& options) {
  const FileInUse inputs{options.input, "the file of inputs"};
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> file,
                        OpenOutput(options, {.flag = "-o", .path = options.output}, {inputs}));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> trace,
                        OpenOutput(options, {.flag = "--trace", .path = options.trace},
                                   {inputs, {options.output, "the file of outputs"}}));
  HONE_ASSIGN_OR_RETURN(const std::vector<frontend::NamedArray> given, ReadInputs(options));
  if (NamesEmbedded(options.target)) {
    HONE_ASSIGN_OR_RETURN(RunResult emulated, NamesC(options.target)
                                                  ? RunOnBoard(options, given)
                                                  : RunInSimulator(options, given));
    HONE_RETURN_IF_ERROR(SaveOutputs(emulated, file));
    return emulated;
  }
  HONE_ASSIGN_OR_RETURN(Prepared prepared, IsLibrary(options.model)
                                               ? PrepareLibrary(options, given)
                                               : PrepareSource(options, given));
  absl::StatusOr<RunResult> result = Run(options, prepared);
  HONE_RETURN_IF_ERROR(At(options.model, result.status()));
  HONE_RETURN_IF_ERROR(SaveOutputs(*result, file));
  if (const std::optional<ModelProfile>& profile = result->profile; trace && profile) {
    HONE_RETURN_IF_ERROR(trace->Append(ToChromeTrace(options.model, *profile)));
    HONE_RETURN_IF_ERROR(trace->Commit());
  }
  result->owner = std::make_shared<Prepared>(std::move(prepared));
  return result;
}

}  // namespace hone::api
