#include "compiler/driver/compile_kernel.h"

#include <utility>

#include "compiler/codegen/cpu/emit.h"
#include "compiler/codegen/gpu/c_printer.h"
#include "compiler/codegen/link/link.h"
#include "compiler/schedule/lower.h"
#include "support/status.h"

namespace hone::driver {

namespace {

std::vector<int64_t> TypicalSymbols(const Workload& workload) {
  std::vector<int64_t> values(workload.symbol_count);
  const auto collect = [&](std::span<const Expr> exprs) {
    for (const Expr& expr : exprs) {
      Visit(expr, [&](const Expr& e) {
        if (e.Is(ExprKind::kSymbol)) values[e.id()] = TypicalValueOf(e);
      });
    }
  };
  for (const Tensor& tensor : workload.tensors) {
    collect(tensor.shape);
    collect(tensor.strides);
  }
  for (const Stage& stage : workload.stages) {
    collect(stage.extents);
    collect(stage.values);
  }
  return values;
}

}  // namespace

host::KernelCall CompiledKernel::Call(std::span<const int64_t> symbols) const {
  if (symbols.empty()) symbols = typical_symbols;
  host::KernelCall call{
      .phases = {},
      .scratch_bytes = kernel.scratch_bytes + EvaluateExtent(kernel.open_scratch_bytes, symbols),
      .symbols = {symbols.begin(), symbols.end()}};
  for (int index = 0; const loop::Phase& phase : kernel.phases) {
    call.phases.push_back({.function = codegen::PhaseSymbol(name, index++),
                           .tasks = EvaluateExtent(phase.tasks, symbols),
                           .threads = phase.threads,
                           .shared_bytes = phase.shared_bytes});
  }
  return call;
}

std::vector<KernelArgument> CompiledKernel::Arguments(std::span<const int64_t> symbols) const {
  std::vector<KernelArgument> arguments;
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (!buffer.IsArgument()) break;
    arguments.push_back({.scope = buffer.scope,
                         .source = buffer.source,
                         .type = buffer.type,
                         .bytes = EvaluateExtent(buffer.elements, symbols) * ByteWidth(buffer.type),
                         .is_open = !buffer.elements.Is(ExprKind::kInt)});
  }
  return arguments;
}

absl::Status CompiledKernel::Emit(const Target& target, const Misalignments& misaligned) {
  if (target.gpu) {
    HONE_ASSIGN_OR_RETURN(std::string source,
                          PrintGpuSource(kernel, *target.gpu, name, misaligned));
    HONE_ASSIGN_OR_RETURN(module, codegen::BuildGpuModule(std::move(source), *target.gpu));
  } else {
    HONE_ASSIGN_OR_RETURN(object, codegen::EmitKernel(kernel, target, name));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> CompiledKernel::Link() const {
  return codegen::LinkKernels({&object, 1});
}

absl::StatusOr<std::string> PrintGpuSource(const loop::Kernel& kernel, const Gpu& gpu,
                                           std::string_view name, const Misalignments& misaligned) {
  std::set<int> buffers;
  for (int id = 0; id < std::ssize(kernel.buffers); ++id) {
    if (misaligned.contains({kernel.buffers[id].scope, kernel.buffers[id].source}))
      buffers.insert(id);
  }
  return codegen::PrintGpuKernel(kernel, gpu.api, name, buffers);
}

absl::StatusOr<CompiledKernel> LowerKernel(const Workload& workload, const schedule::Trace& trace,
                                           const Target& target, std::string_view name) {
  HONE_ASSIGN_OR_RETURN(schedule::LoweredWorkload lowered,
                        schedule::Lower(workload, trace, target));
  return CompiledKernel{.name = std::string(name),
                        .kernel = std::move(lowered.kernel),
                        .prepare = std::move(lowered.prepare),
                        .typical_symbols = TypicalSymbols(workload)};
}

absl::StatusOr<CompiledKernel> CompileKernel(const Workload& workload, const schedule::Trace& trace,
                                             const Target& target, std::string_view name,
                                             const Misalignments& misaligned) {
  HONE_ASSIGN_OR_RETURN(CompiledKernel compiled, LowerKernel(workload, trace, target, name));

  HONE_RETURN_IF_ERROR(compiled.Emit(target, misaligned));

  return compiled;
}

}  // namespace hone::driver
