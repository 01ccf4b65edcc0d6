#include "api/verify.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/internal/gpu_runner.h"
#include "api/internal/in_simulator.h"
#include "api/internal/inputs.h"
#include "api/internal/library.h"
#include "api/internal/model_folder.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "api/internal/running.h"
#include "api/internal/verify_samples.h"
#include "api/machine/target_choice.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/host_executor.h"
#include "compiler/driver/lineage.h"
#include "compiler/driver/verify/divergence.h"
#include "compiler/driver/verify/input_ranges.h"
#include "compiler/driver/verify/reference.h"
#include "compiler/frontend/arrays/npz.h"
#include "compiler/tensor/tolerance.h"
#include "support/status.h"

namespace hone::api {
namespace {

// A model that `verify` compiled itself, so that it can also run the kernels one by one.
struct Compiled {
  driver::Network network;
  NetworkSchedules schedules;
};

// What is being verified.
struct Subject {
  std::unique_ptr<Machine> machine;
  std::unique_ptr<RunnableModel> model;
  Target target;
  std::vector<codegen::ModelTensor> inputs;
  std::vector<codegen::ModelTensor> outputs;
  driver::TestingNotes notes;
  std::optional<Module> module;  // As it was loaded. A library has one only with --model.
  std::optional<Compiled> compiled;
  std::vector<Array> expected;  // From --expect.
};

absl::StatusOr<Subject> OpenModel(const VerifyOptions& options,
                                  std::span<const frontend::NamedArray> given) {
  HONE_ASSIGN_OR_RETURN(TargetRecords records, OpenRecords(options));
  Subject subject = {.machine = std::move(records.machine), .target = records.target};
  HONE_RETURN_IF_ERROR(CheckCanRun(*subject.machine, subject.target));
  // The reference keeps no state, so a folder is checked with its file's own inputs and outputs.
  if (!options.state.empty())
    return InvalidError("verify checks one call, with the state as its inputs; leave out --state");
  CommonOptions stateless = options;
  stateless.model = ModelFileOf(options.model);
  HONE_RETURN_IF_ERROR(ReadModelFolder(options.model).status());
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(stateless, given));
  if (!options.input.empty())
    HONE_RETURN_IF_ERROR(At(options.input, MatchInputs(InputsOf(module), given).status()));
  HONE_ASSIGN_OR_RETURN(driver::Network network, BuildNetwork(stateless, module));
  const passes::KernelGraph& graph = network.graph;
  subject.inputs = driver::NameTensors(graph.inputs, network.names.inputs);
  subject.outputs = driver::NameTensors(graph.outputs, network.names.outputs);
  subject.notes = {.product_tolerance = subject.target.Tolerance(), .seeds = SeedsOf(module)};
  if (graph.control) subject.notes.typical_shapes = graph.control->typical_shapes;
  HONE_ASSIGN_OR_RETURN(subject.expected, ReadExpected(options.expected, subject.outputs));
  HONE_ASSIGN_OR_RETURN(
      NetworkSchedules schedules,
      FindSchedules(options, *records.database, graph, subject.target, /*strict=*/false));
  subject.module = std::move(module);
  subject.compiled = {std::move(network), std::move(schedules)};
  return subject;
}

absl::StatusOr<Subject> OpenLibrary(const VerifyOptions& options,
                                    std::span<const frontend::NamedArray> given) {
  Subject subject;
  HONE_ASSIGN_OR_RETURN(subject.machine, OpenMachine(options));
  HONE_ASSIGN_OR_RETURN(subject.model, subject.machine->Load(options.model, options.threads));
  HONE_ASSIGN_OR_RETURN(subject.notes, TestingNotesOf(options.model));
  const host::ModelDescription& description = subject.model->description();
  subject.target = {.cpu = description.cpu, .threads = subject.model->threads()};
  HONE_ASSIGN_OR_RETURN(subject.outputs, ToTensors(description.outputs));
  HONE_ASSIGN_OR_RETURN(subject.inputs, ToTensors(description.inputs));
  HONE_ASSIGN_OR_RETURN(subject.inputs,
                        WithShapes(std::move(subject.inputs), options.input_shapes));
  HONE_ASSIGN_OR_RETURN(subject.expected, ReadExpected(options.expected, subject.outputs));
  if (options.source.empty()) return subject;

  CommonOptions source = options;
  source.model = options.source;
  source.input_shapes.clear();
  for (const codegen::ModelTensor& input : subject.inputs) {
    if (!input.IsOpen()) source.input_shapes.push_back({input.name, input.shape});
  }
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(source, given));
  const auto names = [](std::span<const codegen::ModelTensor> tensors) {
    std::vector<std::string> list;
    for (const codegen::ModelTensor& tensor : tensors) list.push_back(tensor.name);
    return list;
  };
  const auto types = [](const codegen::ModelTensor& tensor, const Type& type) {
    return tensor.type == type.dtype();
  };
  if (names(InputsOf(module)) != names(subject.inputs) ||
      OutputNames(module.main()) != names(subject.outputs) ||
      !std::ranges::equal(subject.outputs, module.main().result_type().Leaves(), types)) {
    return InvalidError(
        options.model, " and ", options.source, " have different inputs or outputs; ",
        "give the --params, --random-params and --entry that it was compiled with. ",
        "A library with state needs --expect");
  }
  HONE_ASSIGN_OR_RETURN(const auto typical, TypicalShapes(source, module));
  std::ranges::copy(typical, std::back_inserter(subject.notes.typical_shapes));
  subject.module = std::move(module);
  return subject;
}

std::vector<Tolerance> TolerancesOf(const Subject& subject) {
  std::vector<Tolerance> tolerances;
  if (!subject.module) tolerances = subject.notes.tolerances;
  for (const Lineage& lineage :
       subject.module ? driver::TraceOutputs(*subject.module) : std::vector<Lineage>())
    tolerances.push_back(OutputTolerance(lineage, subject.notes.product_tolerance));
  tolerances.resize(subject.outputs.size(), subject.notes.product_tolerance);
  return tolerances;
}

std::string DumpPath(const VerifyOptions& options) { return options.dump + "/divergence.npz"; }

absl::StatusOr<std::optional<OutputFile>> OpenDump(const VerifyOptions& options) {
  if (options.dump.empty()) return std::nullopt;
  HONE_RETURN_IF_ERROR(CreateFolder(options.dump));
  return OpenOutput(
      options, {.flag = "--dump", .path = DumpPath(options)},
      {{options.input, "the file of inputs"}, {options.expected, "the file of expected outputs"}});
}

absl::Status WriteDump(const driver::Divergence& divergence, OutputFile& file) {
  std::vector<frontend::NamedArray> named;
  const auto add = [&](std::string_view prefix, std::span<const Array> arrays) {
    for (size_t i = 0; i < arrays.size(); ++i)
      named.push_back({absl::StrCat(prefix, i), arrays[i]});
  };
  add("input", divergence.inputs);
  add("actual", divergence.actual);
  add("expected", divergence.expected);
  HONE_RETURN_IF_ERROR(frontend::WriteNpz(named, file));
  return file.Commit();
}

DivergentKernel Describe(const driver::Divergence& divergence, const passes::KernelGraph& graph) {
  const passes::WorkloadCall& call = graph.calls[divergence.call];
  return {.call = divergence.call,
          .name = driver::KernelName(call.workload),
          .description = call.description,
          .nodes = call.nodes,
          .workload_key = WorkloadKey(graph.workloads[call.workload]),
          .from_record = divergence.schedule.origin == driver::ScheduleOrigin::kRecord,
          .trace = ToString(divergence.schedule.trace),
          .output = divergence.output,
          .mismatch = divergence.mismatch};
}

// Keeps each output's worst comparison, and the inputs on which to check the kernels.
class Verifier {
 public:
  Verifier(const Subject& subject, VerifyResult& result)
      : subject_(subject), result_(result), tolerances_(TolerancesOf(subject)) {
    for (const codegen::ModelTensor& output : subject.outputs)
      result.outputs.push_back(
          {.name = output.name, .tolerance = tolerances_[result.outputs.size()].relative});
  }

  absl::Status Check(const VerifySample& sample) {
    const absl::StatusOr<ModelRun> run = subject_.model->Run(sample.inputs, {});
    HONE_RETURN_IF_ERROR(At(sample.label, run.status()));
    result_.runs.push_back(sample.label);
    for (size_t i = 0; i < tolerances_.size(); ++i) {
      OutputCheck& worst = result_.outputs[i];
      if (!worst.mismatch.empty() || (!sample.is_ignored.empty() && sample.is_ignored[i])) continue;
      const auto [mismatch, error] =
          driver::Compare(run->outputs[i].array, sample.expected[i], tolerances_[i]);
      // A quantised output is allowed so much that it alone would prove little.
      const bool is_doubtful =
          tolerances_[i].is_quantized && error > subject_.notes.product_tolerance;
      if (!mismatch.empty() ? result_.Matches() : is_doubtful && !suspect_)
        suspect_ = sample.inputs;
      worst.relative_error = mismatch.empty() ? std::max(worst.relative_error, error) : error;
      if (!mismatch.empty()) {
        worst.mismatch = mismatch;
        worst.run = sample.label;
      }
    }
    return absl::OkStatus();
  }

  // Gives the first that diverges, if there is a doubt and this machine can run them.
  absl::StatusOr<std::optional<driver::Divergence>> CheckKernels(driver::Reference& reference,
                                                                 Listener& listener) {
    const Target& target = subject_.target;
    if (!suspect_ || !subject_.compiled || subject_.compiled->network.graph.control ||
        !(target.gpu ? HasGpuHere(*target.gpu) : codegen::CheckHostCanRun(target).ok())) {
      return std::nullopt;
    }
    listener.Note("the outputs differ; checking each kernel");
    result_.checked_kernels = true;
    HONE_ASSIGN_OR_RETURN(
        driver::HostExecutor executor,
        target.gpu ? driver::HostExecutor::Create() : driver::HostExecutor::Create(target));
    const auto run = [&](const Workload& workload, const schedule::Trace& trace,
                         std::span<const Array> inputs) {
      return target.gpu ? RunOnGpu(workload, trace, inputs, target, executor)
                        : executor.Run(workload, trace, inputs);
    };
    const auto& [network, schedules] = *subject_.compiled;
    HONE_ASSIGN_OR_RETURN(
        std::optional<driver::Divergence> divergence,
        driver::FindDivergence(network.graph, *suspect_, target, schedules.source, run, reference));
    if (divergence) result_.divergence = Describe(*divergence, network.graph);
    return divergence;
  }

 private:
  const Subject& subject_;
  VerifyResult& result_;
  std::vector<Tolerance> tolerances_;
  std::optional<std::vector<Array>> suspect_;
};

absl::Status CheckOutputs(const VerifyOptions& options, const Subject& subject,
                          std::span<const frontend::NamedArray> given, driver::Reference& reference,
                          Verifier& verifier) {
  const auto run_reference =
      [&](std::span<const Array> inputs) -> absl::StatusOr<std::vector<Array>> {
    return subject.module ? reference.Run(*subject.module, inputs)
                          : InvalidError("it needs --model");
  };
  if (options.input.empty() && options.expected.empty() && subject.module) {
    return At(options.model,
              ForEachSample(subject.inputs, driver::FindInputRanges(subject.module->main()),
                            subject.notes.typical_shapes, run_reference,
                            [&](const VerifySample& sample) { return verifier.Check(sample); }));
  }
  VerifySample sample = {.label = options.input.empty() ? "seeded values" : options.input};
  HONE_ASSIGN_OR_RETURN(sample.inputs,
                        ChooseInputs(options, subject.inputs, subject.notes.seeds, given));
  absl::StatusOr<std::vector<Array>> expected =
      options.expected.empty() ? run_reference(sample.inputs) : subject.expected;
  HONE_RETURN_IF_ERROR(At(options.model, expected.status()));
  sample.expected = *std::move(expected);
  return At(options.model, verifier.Check(sample));
}

}  // namespace

absl::StatusOr<VerifyResult> Verify(const VerifyOptions& options) {
  HONE_ASSIGN_OR_RETURN(const std::vector<frontend::NamedArray> given, ReadInputs(options));
  if (NamesVerilog(options.target)) return VerifyInSimulator(options, given);
  const bool is_library = IsLibrary(options.model) || !options.source.empty();
  HONE_ASSIGN_OR_RETURN(Subject subject,
                        is_library ? OpenLibrary(options, given) : OpenModel(options, given));
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> dump, OpenDump(options));
  if (subject.compiled) {
    const auto& [network, schedules] = *subject.compiled;
    HONE_ASSIGN_OR_RETURN(subject.model, CompileAndLoad(options, network, *subject.machine,
                                                        subject.target, schedules));
  }
  VerifyResult result{.model = options.model, .target = subject.target, .is_library = is_library};
  HONE_ASSIGN_OR_RETURN(driver::Reference reference, driver::Reference::Create());
  Verifier verifier(subject, result);
  HONE_RETURN_IF_ERROR(CheckOutputs(options, subject, given, reference, verifier));
  if (options.expected.empty()) {
    result.reference =
        reference.used_compiled_code() ? ReferenceKind::kUnscheduled : ReferenceKind::kInterpreter;
  }
  HONE_ASSIGN_OR_RETURN(const std::optional<driver::Divergence> divergence,
                        verifier.CheckKernels(reference, *options.listener));
  if (divergence && dump) {
    HONE_RETURN_IF_ERROR(WriteDump(*divergence, *dump));
    result.dump = DumpPath(options);
  }
  return result;
}

}  // namespace hone::api
