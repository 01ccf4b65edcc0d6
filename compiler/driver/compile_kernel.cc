#include "compiler/driver/compile_kernel.h"

#include <utility>

#include "compiler/codegen/emit.h"
#include "compiler/codegen/gpu/c_printer.h"
#include "compiler/codegen/link.h"
#include "compiler/schedule/lower.h"
#include "support/status.h"

namespace hone {

KernelCall CompiledKernel::Call(std::span<const int64_t> symbols) const {
  KernelCall call{.phases = {},
                  .scratch_bytes = kernel.scratch_bytes,
                  .symbols = {symbols.begin(), symbols.end()}};
  for (int index = 0; const Phase& phase : kernel.phases) {
    call.phases.push_back({.function = PhaseSymbol(name, index++),
                           .tasks = EvaluateExtent(phase.tasks, symbols),
                           .threads = phase.threads});
  }
  return call;
}

std::vector<KernelArgument> CompiledKernel::Arguments(std::span<const int64_t> symbols) const {
  std::vector<KernelArgument> arguments;
  for (const Buffer& buffer : kernel.buffers) {
    if (!buffer.IsArgument()) break;
    arguments.push_back(
        {.scope = buffer.scope,
         .source = buffer.source,
         .type = buffer.type,
         .bytes = EvaluateExtent(buffer.elements, symbols) * ByteWidth(buffer.type)});
  }
  return arguments;
}

absl::StatusOr<std::string> CompiledKernel::Link() const { return LinkKernels({&object, 1}); }

absl::StatusOr<std::string> PrintGpuSource(const Kernel& kernel, const Gpu& gpu,
                                           std::string_view name, const Misalignments& misaligned) {
  std::set<int> buffers;
  for (int id = 0; id < std::ssize(kernel.buffers); ++id) {
    if (misaligned.contains({kernel.buffers[id].scope, kernel.buffers[id].source}))
      buffers.insert(id);
  }
  return PrintGpuKernel(kernel, gpu.api, name, buffers);
}

absl::StatusOr<CompiledKernel> CompileKernel(const Workload& workload, const Trace& trace,
                                             const Target& target, std::string_view name,
                                             const Misalignments& misaligned) {
  HONE_ASSIGN_OR_RETURN(LoweredWorkload lowered, Lower(workload, trace, target));
  CompiledKernel compiled{.name = std::string(name),
                          .kernel = std::move(lowered.kernel),
                          .prepare = std::move(lowered.prepare)};
  if (target.gpu) {
    HONE_ASSIGN_OR_RETURN(std::string source,
                          PrintGpuSource(compiled.kernel, *target.gpu, name, misaligned));
    HONE_ASSIGN_OR_RETURN(compiled.module, BuildGpuModule(std::move(source), *target.gpu));
  } else {
    HONE_ASSIGN_OR_RETURN(compiled.object, EmitKernel(compiled.kernel, target, name));
  }
  return compiled;
}

}  // namespace hone
