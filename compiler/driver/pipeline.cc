#include "compiler/driver/pipeline.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/codegen/cpu/emit.h"
#include "compiler/codegen/gpu/c_printer.h"
#include "compiler/codegen/link/model.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/driver/host_executor.h"
#include "compiler/driver/lineage.h"
#include "compiler/driver/parallel.h"
#include "compiler/driver/sparse_weights.h"
#include "compiler/driver/steps.h"
#include "compiler/driver/task_waits.h"
#include "compiler/driver/verify/input_ranges.h"
#include "compiler/driver/vm/control_flow.h"
#include "compiler/driver/vm/size_program.h"
#include "compiler/driver/weights.h"
#include "compiler/driver/workload_size.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/language/passes.h"
#include "compiler/passes/fusion/fuse.h"
#include "compiler/passes/optimize.h"
#include "compiler/schedule/lower.h"
#include "support/status.h"

namespace hone::driver {
namespace {

// Whether interpreting takes less time than compiling would.
bool IsSmall(const Workload& workload) {
  constexpr double kMaxPoints = 1 << 16;
  return CountPoints(workload) <= kMaxPoints;
}

// Runs `task` on all cores, and names the workload in a failure.
absl::Status ForEachWorkload(const passes::KernelGraph& graph,
                             absl::FunctionRef<absl::Status(size_t)> task) {
  const std::vector<std::string> descriptions = DescribeWorkloads(graph);
  return ParallelFor(graph.workloads.size(),
                     [&](size_t index) { return At(descriptions[index], task(index)); });
}

// Only a view into another tensor can start off a boundary.
Misalignments FindMisalignments(const passes::KernelGraph& graph, size_t workload) {
  Misalignments misaligned;
  const auto add = [&](loop::BufferScope scope, std::span<const passes::Location> locations) {
    for (int64_t i = 0; i < std::ssize(locations); ++i) {
      if (locations[i].byte_offset.AsInt().value_or(1) % codegen::kGpuArgumentAlignment != 0)
        misaligned.emplace(scope, i);
    }
  };
  for (const passes::WorkloadCall& call : graph.calls) {
    if (std::cmp_not_equal(call.workload, workload)) continue;
    add(loop::BufferScope::kInput, call.inputs);
    add(loop::BufferScope::kOutput, call.outputs);
  }
  return misaligned;
}

absl::StatusOr<std::string> ListCode(const loop::Kernel& kernel, const passes::KernelGraph& graph,
                                     size_t workload, const Target& target, Listing listing) {
  const std::string name = KernelName(workload);
  if (listing == Listing::kLoops) return ToString(kernel);
  if (!target.gpu) {
    return EmitKernel(
        kernel, target, name,
        listing == Listing::kLlvm ? codegen::CodeForm::kLlvm : codegen::CodeForm::kAssembly);
  }
  HONE_ASSIGN_OR_RETURN(std::string source, PrintGpuSource(kernel, *target.gpu, name,
                                                           FindMisalignments(graph, workload)));
  if (listing == Listing::kSource) return source;
  HONE_ASSIGN_OR_RETURN(const codegen::GpuModule module,
                        codegen::BuildGpuModule(std::move(source), *target.gpu));
  return absl::StrCat("/*\n", module.log, "*/\n", module.text);
}

auto EvaluatorOn(HostExecutor& executor) {
  return [&executor](const Workload& workload, std::span<const Array> inputs) {
    return IsSmall(workload) ? interpreter::InterpretWorkload(workload, inputs)
                             : executor.Run(workload, inputs);
  };
}

}  // namespace

absl::StatusOr<Module> PrepareModule(Module module) {
  HONE_ASSIGN_OR_RETURN(module, language::Simplify(std::move(module)));
  if (!IsDataflow(module.main())) return module;
  HONE_ASSIGN_OR_RETURN(Function function, OptimizeModule(std::move(module)));
  return Module{.functions = {std::move(function)}};
}

absl::StatusOr<Function> OptimizeModule(Module module) {
  if (!IsDataflow(module.main())) return UnsupportedError("@main is not dataflow");
  HONE_ASSIGN_OR_RETURN(HostExecutor executor, HostExecutor::Create());
  return passes::Optimize(std::move(module.main()), EvaluatorOn(executor));
}

absl::StatusOr<Function> LowerToIntegers(Function function) {
  HONE_ASSIGN_OR_RETURN(HostExecutor executor, HostExecutor::Create());
  return passes::LowerToIntegers(std::move(function), EvaluatorOn(executor));
}

absl::StatusOr<Function> Normalize(Function function) {
  HONE_ASSIGN_OR_RETURN(HostExecutor executor, HostExecutor::Create());
  return passes::Normalize(std::move(function), EvaluatorOn(executor));
}

PortNames NumberedPortNames(const passes::KernelGraph& graph) {
  PortNames names;
  for (size_t i = 0; i < graph.inputs.size(); ++i) names.inputs.push_back(absl::StrCat("input", i));
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    names.outputs.push_back(absl::StrCat("output", i));
  }
  return names;
}

std::vector<codegen::ModelTensor> NameTensors(std::span<const passes::Port> ports,
                                              std::span<const std::string> names) {
  std::vector<codegen::ModelTensor> tensors;
  tensors.reserve(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    tensors.push_back({.name = names[i],
                       .type = ports[i].type,
                       .shape = ports[i].shape.values(),
                       .size_names = ports[i].size_names});
  }
  return tensors;
}

absl::StatusOr<Network> BuildNetwork(Module module, std::span<const std::vector<Shape>> typical,
                                     const language::StateOptions& state, bool saves_memory) {
  HONE_ASSIGN_OR_RETURN(module, language::Simplify(std::move(module)));
  return BuildNetworkAsWritten(std::move(module), typical, state, saves_memory);
}

absl::StatusOr<Network> BuildNetworkAsWritten(Module module,
                                              std::span<const std::vector<Shape>> typical,
                                              const language::StateOptions& state,
                                              bool saves_memory) {
  HONE_ASSIGN_OR_RETURN(language::StatefulModule program,
                        language::KeepState(std::move(module), state));
  Function& main = program.module.main();
  PortNames names{.inputs = {}, .outputs = OutputNames(main)};
  for (const Binding& parameter : main.parameters()) {
    names.inputs.push_back(parameter.As<ParameterNode>()->name);
  }
  const std::vector<InputRanges> ranges = FindInputRanges(main);
  const std::vector<Lineage> lineages = TraceOutputs(program.module);
  HONE_ASSIGN_OR_RETURN(HostExecutor executor, HostExecutor::Create());
  const auto build = [&](Function function,
                         bool shares_weights) -> absl::StatusOr<passes::KernelGraph> {
    HONE_ASSIGN_OR_RETURN(function, passes::Optimize(std::move(function), EvaluatorOn(executor)));
    HONE_ASSIGN_OR_RETURN(function, passes::ArrangeForKernels(function, shares_weights));
    return passes::Fuse(function, saves_memory);
  };
  HONE_ASSIGN_OR_RETURN(passes::KernelGraph graph,
                        IsDataflow(main) && program.states.empty()
                            ? build(std::move(main), /*shares_weights=*/false)
                            : BuildWithControlFlow(std::move(program), typical, build));
  MarkSparseWeights(graph);
  names.inputs.resize(graph.inputs.size());
  names.outputs.resize(graph.outputs.size());
  for (size_t i = 0; i < graph.inputs.size(); ++i) graph.inputs[i].seeds = ranges[i].plain;
  for (size_t i = 0; i < graph.outputs.size(); ++i) graph.outputs[i].lineage = lineages[i];
  return Network{.graph = std::move(graph), .names = std::move(names)};
}

std::string KernelName(size_t workload) { return absl::StrCat("kernel", workload); }

std::vector<std::string> DescribeWorkloads(const passes::KernelGraph& graph) {
  std::vector<std::string> descriptions(graph.workloads.size());
  for (const passes::WorkloadCall& call : graph.calls) {
    std::string& text = descriptions[call.workload];
    if (text.empty()) text = absl::StrCat(KernelName(call.workload), " [", call.description, "]");
  }
  return descriptions;
}

absl::StatusOr<codegen::ModelImage> CompileImage(const passes::KernelGraph& graph,
                                                 const PortNames& names, const Target& target,
                                                 const ScheduleSource& schedules,
                                                 std::string_view suffix,
                                                 KeptKernels* kept_kernels) {
  // The weights are prepared only as they are written.
  struct Preparation {
    HostExecutor executor;
    std::vector<CompiledKernel> kernels;
    std::optional<Weights> weights;
  };
  HONE_ASSIGN_OR_RETURN(HostExecutor created, HostExecutor::Create());
  const auto kept = std::make_shared<Preparation>(std::move(created));
  HostExecutor& executor = kept->executor;
  std::vector<CompiledKernel>& kernels = kept->kernels;
  kernels.resize(graph.workloads.size());
  HONE_RETURN_IF_ERROR(ForEachWorkload(graph, [&](size_t index) -> absl::Status {
    const Workload& workload = graph.workloads[index];
    const std::string name = absl::StrCat(KernelName(index), suffix);
    if (kept_kernels != nullptr && !target.gpu) {
      HONE_ASSIGN_OR_RETURN(kernels[index],
                            kept_kernels->Compile(workload, schedules, target, name));
    } else {
      HONE_ASSIGN_OR_RETURN(const ChosenSchedule schedule, schedules.Choose(workload, target));
      HONE_ASSIGN_OR_RETURN(kernels[index], CompileKernel(workload, schedule.trace, target, name,
                                                          FindMisalignments(graph, index)));
    }

    const Workload& prepare = kernels[index].prepare;
    return prepare.Outputs().empty() ? absl::OkStatus() : executor.Precompile(prepare);
  }));

  // Memory comes last, because the schedules decide the packed weights and the shared buffers.
  Weights& weights = kept->weights.emplace(graph, kernels);
  HONE_ASSIGN_OR_RETURN(StepPlan plan, PlanSteps(graph, kernels, weights));
  if (!graph.control && !target.gpu && target.threads >= kFewestThreadsForWaits)
    PlanWaits(kernels, plan.steps);
  SizeProgram sizes =
      graph.control ? PlanSizes(*graph.control, graph, kernels, plan, weights) : SizeProgram();
  codegen::ModelImage image{.target = target,
                            .inputs = NameTensors(graph.inputs, names.inputs),
                            .outputs = NameTensors(graph.outputs, names.outputs),
                            .objects = {},
                            .steps = std::move(plan.steps),
                            .arena_bytes = plan.arena_bytes,
                            .weight_bytes = weights.bytes(),
                            .write_weights =
                                [kept](const codegen::WeightSink& sink) {
                                  return kept->weights->Write(kept->executor, sink);
                                },
                            .control = graph.control,
                            .sizes = std::move(sizes),
                            .checks = graph.checks};
  for (CompiledKernel& kernel : kernels) {
    if (kernel.module) {
      image.modules.push_back(*std::move(kernel.module));
    } else {
      image.objects.push_back(std::move(kernel.object));
    }
  }
  for (codegen::ModelStep& step : image.steps) step.name = KernelName(step.module);
  return image;
}

absl::StatusOr<CompileReport> CompileNetwork(const passes::KernelGraph& graph,
                                             const PortNames& names, const Target& target,
                                             const ScheduleSource& schedules, OutputFile& file,
                                             std::span<const SourceHash> sources) {
  HONE_ASSIGN_OR_RETURN(codegen::ModelImage image, CompileImage(graph, names, target, schedules));
  image.manifest = WriteManifest({&image, 1}, graph, sources);
  HONE_RETURN_IF_ERROR(codegen::WriteModel(image, file));
  return CompileReport{.weight_bytes = image.weight_bytes, .arena_bytes = image.arena_bytes};
}

absl::StatusOr<std::string> ListKernels(const passes::KernelGraph& graph, const Target& target,
                                        const ScheduleSource& schedules, Listing listing) {
  std::vector<std::string> texts = DescribeWorkloads(graph);
  const char* comment = listing == Listing::kLlvm ? "; " : "# ";
  if (target.gpu && listing != Listing::kLoops) comment = "// ";
  HONE_RETURN_IF_ERROR(ForEachWorkload(graph, [&](size_t index) -> absl::Status {
    const Workload& workload = graph.workloads[index];
    HONE_ASSIGN_OR_RETURN(const ChosenSchedule schedule, schedules.Choose(workload, target));
    HONE_ASSIGN_OR_RETURN(const schedule::LoweredWorkload lowered,
                          schedule::Lower(workload, schedule.trace, target));
    HONE_ASSIGN_OR_RETURN(const std::string code,
                          ListCode(lowered.kernel, graph, index, target, listing));
    texts[index] = absl::StrCat(comment, texts[index], "\n", code);
    return absl::OkStatus();
  }));
  return absl::StrJoin(texts, "\n");
}

}  // namespace hone::driver
