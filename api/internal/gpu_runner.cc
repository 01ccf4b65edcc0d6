#include "api/internal/gpu_runner.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "autotuner/measure/messages.h"
#include "compiler/driver/compile_kernel.h"
#include "rpc/worker/gpu_kernel.h"
#include "support/status.h"

namespace hone::api {
namespace {

std::optional<std::string> NameOfSuitable(const Gpu& gpu) {
  trial::ListGpus request;
  request.set_is_cuda(gpu.api == GpuApi::kCuda);
  trial::Response response;
  if (!rpc::ServeListGpus(request, response).ok()) return std::nullopt;
  for (const trial::Gpu& found : response.gpus()) {
    if (gpu.device.empty() ? found.architecture() >= gpu.architecture : found.name() == gpu.device)
      return found.name();
  }
  return std::nullopt;
}

}  // namespace

bool HasGpuHere(const Gpu& gpu) { return NameOfSuitable(gpu).has_value(); }

absl::StatusOr<std::vector<Array>> RunOnGpu(const Workload& workload, const schedule::Trace& trace,
                                            std::span<const Array> inputs, Target target,
                                            driver::HostExecutor& host) {
  target.gpu->device = NameOfSuitable(*target.gpu).value_or("");
  HONE_ASSIGN_OR_RETURN(const driver::CompiledKernel compiled,
                        driver::CompileKernel(workload, trace, target));
  HONE_ASSIGN_OR_RETURN(const std::string bytes, autotuner::EncodeProgram(compiled, target));
  trial::Program program;
  if (!program.ParseFromString(bytes)) return BugError("a kernel's program is malformed");
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<rpc::GpuKernel> kernel,
                        rpc::GpuKernel::Load(program));
  return host.RunElsewhere(workload, compiled, inputs, [&](std::span<void* const> arguments) {
    return kernel->Run(arguments);
  });
}

}  // namespace hone::api
