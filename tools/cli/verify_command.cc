#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/divergence.h"
#include "compiler/driver/host_executor.h"
#include "compiler/driver/reference.h"
#include "compiler/frontend/npz.h"
#include "compiler/tensor/tolerance.h"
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

// What is being verified.
struct Subject {
  std::unique_ptr<Machine> machine;
  Target target;
  Module module;  // As it was loaded.
  Network network;
  NetworkSchedules schedules;
  std::vector<Array> inputs;
};

absl::StatusOr<Subject> LoadSubject(const VerifyCommand& command) {
  if (IsLibrary(command.model)) {
    return InvalidError(command.model, ": a compiled library holds no definition to check ",
                        "against; verify the model that it came from, with the same flags");
  }
  Subject subject;
  HONE_ASSIGN_OR_RETURN(TargetRecords records, OpenRecords(command));
  subject.target = records.target;
  subject.machine = std::move(records.machine);
  HONE_RETURN_IF_ERROR(CheckCanRun(*subject.machine, subject.target));
  HONE_ASSIGN_OR_RETURN(const std::vector<NamedArray> given, ReadInputs(command));
  HONE_ASSIGN_OR_RETURN(subject.module, LoadModule(command, given));
  HONE_ASSIGN_OR_RETURN(subject.inputs, ChooseInputs(command, InputsOf(subject.module), given));
  HONE_ASSIGN_OR_RETURN(subject.network, BuildNetwork(command, subject.module));
  HONE_ASSIGN_OR_RETURN(subject.schedules,
                        FindSchedules(*records.database, subject.network.graph, subject.target,
                                      /*strict=*/false));
  return subject;
}

absl::StatusOr<std::vector<Array>> ReadExpected(const std::string& path, const Network& network) {
  HONE_ASSIGN_OR_RETURN(const std::vector<NamedArray> given, ReadNpz(path));
  absl::StatusOr<std::vector<Array>> arrays =
      MatchOutputs(NameTensors(network.graph.outputs, network.names.outputs), given);
  HONE_RETURN_IF_ERROR(At(path, arrays.status()));
  return arrays;
}

std::string DumpPath(const VerifyCommand& command) { return command.dump + "/divergence.npz"; }

absl::StatusOr<std::optional<OutputFile>> OpenDump(const VerifyCommand& command) {
  if (command.dump.empty()) return std::nullopt;
  HONE_RETURN_IF_ERROR(CreateFolder(command.dump));
  return OpenOutput(
      command, {.flag = "--dump", .path = DumpPath(command)},
      {{command.input, "the file of inputs"}, {command.expected, "the file of expected outputs"}});
}

absl::Status WriteDump(const Divergence& divergence, OutputFile& file) {
  std::vector<NamedArray> named;
  const auto add = [&](std::string_view prefix, std::span<const Array> arrays) {
    for (size_t i = 0; i < arrays.size(); ++i)
      named.push_back({absl::StrCat(prefix, i), arrays[i]});
  };
  add("input", divergence.inputs);
  add("actual", divergence.actual);
  add("expected", divergence.expected);
  HONE_RETURN_IF_ERROR(WriteNpz(named, file));
  return file.Commit();
}

absl::StatusOr<std::vector<OutputCheck>> CheckOutputs(const VerifyCommand& command,
                                                      const Subject& subject,
                                                      std::span<const Array> expected) {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<RunnableModel> model,
                        CompileAndLoad(command, subject.network, *subject.machine, subject.target,
                                       subject.schedules));
  const absl::StatusOr<ModelRun> run = model->Run(subject.inputs, {});
  HONE_RETURN_IF_ERROR(At(command.model, run.status()));
  const Tolerance tolerance =
      NetworkTolerance(subject.network.graph.workloads, subject.target.Tolerance());
  std::vector<OutputCheck> checks;
  for (const auto& [name, array] : run->outputs) {
    const auto [mismatch, relative_error] = Compare(array, expected[checks.size()], tolerance);
    checks.push_back({.name = name, .mismatch = mismatch, .relative_error = relative_error});
  }
  return checks;
}

absl::StatusOr<std::optional<Divergence>> CheckKernels(const Subject& subject,
                                                       Reference& reference) {
  PrintNote("the outputs differ; checking each kernel");
  HONE_ASSIGN_OR_RETURN(HostExecutor executor, HostExecutor::Create(subject.target));
  const auto run = [&](const Workload& workload, const Trace& trace,
                       std::span<const Array> inputs) {
    return executor.Run(workload, trace, inputs);
  };
  return FindDivergence(subject.network.graph, subject.inputs, subject.target,
                        subject.schedules.source, run, reference);
}

DivergentKernel Describe(const Divergence& divergence, const KernelGraph& graph) {
  const WorkloadCall& call = graph.calls[divergence.call];
  return {.call = divergence.call,
          .name = KernelName(call.workload),
          .description = call.description,
          .nodes = call.nodes,
          .workload_key = WorkloadKey(graph.workloads[call.workload]),
          .from_record = divergence.schedule.origin == ScheduleOrigin::kRecord,
          .trace = ToString(divergence.schedule.trace),
          .output = divergence.output,
          .mismatch = divergence.mismatch};
}

}  // namespace

absl::Status Execute(const VerifyCommand& command) {
  HONE_ASSIGN_OR_RETURN(const Subject subject, LoadSubject(command));
  VerifyResult result{.model = command.model, .target = subject.target};
  std::vector<Array> expected;
  if (!command.expected.empty()) {
    HONE_ASSIGN_OR_RETURN(expected, ReadExpected(command.expected, subject.network));
  }
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> dump, OpenDump(command));
  HONE_ASSIGN_OR_RETURN(Reference reference, Reference::Create());
  if (command.expected.empty()) {
    absl::StatusOr<std::vector<Array>> outputs = reference.Run(subject.module, subject.inputs);
    HONE_RETURN_IF_ERROR(At(command.model, outputs.status()));
    expected = *std::move(outputs);
    result.reference =
        reference.used_compiled_code() ? ReferenceKind::kUnscheduled : ReferenceKind::kInterpreter;
  }

  HONE_ASSIGN_OR_RETURN(result.outputs, CheckOutputs(command, subject, expected));
  // A quantised network's outputs are allowed so much that they alone would prove little.
  const bool needs_kernels =
      !result.Matches() || (NetworkTolerance(subject.network.graph.workloads, 0).is_quantized &&
                            std::ranges::any_of(result.outputs, [&](const OutputCheck& output) {
                              return output.relative_error > subject.target.Tolerance();
                            }));
  result.checked_kernels = needs_kernels && !subject.target.gpu && !subject.network.graph.control &&
                           CheckHostCanRun(subject.target).ok();
  if (result.checked_kernels) {
    HONE_ASSIGN_OR_RETURN(const std::optional<Divergence> divergence,
                          CheckKernels(subject, reference));
    if (divergence) result.divergence = Describe(*divergence, subject.network.graph);
    if (divergence && dump) {
      HONE_RETURN_IF_ERROR(WriteDump(*divergence, *dump));
      result.dump = DumpPath(command);
    }
  }
  HONE_RETURN_IF_ERROR(PrintResult(command.json ? ToJson(result) : ToText(result)));
  if (result.Matches()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(command.model, ": the outputs differ from ",
                   command.expected.empty() ? "the reference" : command.expected));
}

}  // namespace hone
