#include "api/machine/target_choice.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/codegen/gpu/gpu_target.h"
#include "compiler/codegen/resolve_target.h"
#include "rpc/worker/trial.pb.h"
#include "support/status.h"

namespace hone::api {
namespace {

absl::Status NoSuchDevice(std::string_view wanted, const std::vector<Gpu>& gpus) {
  std::string list;
  for (const Gpu& gpu : gpus) {
    absl::StrAppend(&list, list.empty() ? "" : ", ", gpu.device,
                    gpu.api == GpuApi::kCuda ? absl::StrCat(" (sm_", gpu.architecture, ")") : "");
  }
  return absl::FailedPreconditionError(
      absl::StrCat("no device suits ", wanted, "; there is ", list));
}

// `name` is "cuda" or "opencl", with or without a colon and part of a device's name.
absl::StatusOr<Gpu> FindGpu(Machine& machine, std::string_view name, int architecture = 0) {
  const size_t colon = name.find(':');
  const std::string part = absl::StrReplaceAll(
      colon == std::string_view::npos ? "" : name.substr(colon + 1), {{" ", "_"}});
  HONE_ASSIGN_OR_RETURN(
      const std::vector<Gpu> gpus,
      ListGpus(machine, name.starts_with("cuda") ? GpuApi::kCuda : GpuApi::kOpenCl));
  for (const Gpu& gpu : gpus) {
    if (architecture != 0 ? gpu.architecture == architecture
                          : absl::StrContainsIgnoreCase(gpu.device, part))
      return gpu;
  }
  return NoSuchDevice(name, gpus);
}

absl::StatusOr<Target> TargetOf(Gpu gpu, const Machine& machine, Precision precision) {
  HONE_ASSIGN_OR_RETURN(const Target host, machine.ChooseCpu("host", 0));
  gpu.precision = precision;
  return codegen::MakeGpuTarget(gpu, host.architecture);
}

}  // namespace

absl::StatusOr<std::vector<Gpu>> ListGpus(Machine& machine, GpuApi api) {
  constexpr double kTimeoutSeconds = 60;
  trial::Request request;
  request.mutable_list_gpus()->set_is_cuda(api == GpuApi::kCuda);
  HONE_ASSIGN_OR_RETURN(const trial::Response response,
                        machine.device().Call(request, kTimeoutSeconds, {}));
  std::vector<Gpu> gpus;
  for (const trial::Gpu& gpu : response.gpus()) {
    gpus.push_back({.api = api,
                    .device = gpu.name(),
                    .architecture = gpu.architecture(),
                    .units = gpu.units(),
                    .max_threads = gpu.max_threads(),
                    .shared_bytes = gpu.shared_bytes(),
                    .has_float64 = gpu.has_float64()});
  }
  if (gpus.empty()) return absl::NotFoundError("the device lists no GPU");
  return gpus;
}

absl::StatusOr<Target> ChooseTarget(Machine& machine, const CommonOptions& options) {
  if (!NamesGpu(options.target)) {
    HONE_ASSIGN_OR_RETURN(const Target cpu, machine.ChooseCpu(options.target, options.threads));
    return codegen::WithPrecision(cpu, options.precision);
  }
  if (options.threads > 1)
    return InvalidError("--threads is for a CPU; leave it out with --target ", options.target);
  if (const std::optional<Gpu> typical = codegen::GpuOfArchitecture(options.target)) {
    return TargetOf(*typical, machine, options.precision);
  }
  const absl::StatusOr<Gpu> gpu = FindGpu(machine, options.target);
  if (absl::IsNotFound(gpu.status()) && options.target == "cuda") {
    return absl::NotFoundError(
        absl::StrCat(gpu.status().message(),
                     ". To compile with no GPU, name an architecture: --target cuda:sm_80"));
  }
  HONE_RETURN_IF_ERROR(gpu.status());
  return TargetOf(*gpu, machine, options.precision);
}

absl::Status CheckCanRun(Machine& machine, const Target& target) {
  if (!target.gpu) return machine.CheckCpuCanRun(target);
  HONE_ASSIGN_OR_RETURN(const std::vector<Gpu> gpus, ListGpus(machine, target.gpu->api));
  const auto suits = [&](const Gpu& gpu) { return gpu.architecture >= target.gpu->architecture; };
  return std::ranges::any_of(gpus, suits) ? absl::OkStatus() : NoSuchDevice(target.cpu, gpus);
}

absl::StatusOr<Target> ChooseMeasuredTarget(Machine& machine, const CommonOptions& options,
                                            std::string_view reason) {
  HONE_ASSIGN_OR_RETURN(Target target, ChooseTarget(machine, options));
  HONE_RETURN_IF_ERROR(At(reason, CheckCanRun(machine, target)));
  if (machine.is_emulated() && !target.gpu && target.cpu != kEmulatedCpu) {
    return InvalidError("the device is emulated, so it cannot stand for ", target.cpu,
                        "; leave out --target");
  }
  if (!target.gpu || !target.gpu->device.empty()) return target;
  const absl::StatusOr<Gpu> own = FindGpu(machine, target.cpu, target.gpu->architecture);
  HONE_RETURN_IF_ERROR(At(reason, own.status()));
  return TargetOf(*own, machine, options.precision);
}

}  // namespace hone::api
