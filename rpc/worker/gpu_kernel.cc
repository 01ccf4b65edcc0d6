#include "rpc/worker/gpu_kernel.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

using runtime::GpuDevice;

const runtime::GpuDriver& DriverFor(bool is_cuda) {
  return is_cuda ? runtime::kCudaDriver : runtime::kOpenClDriver;
}

// Opening takes long, so devices stay open as long as the process. No candidate is to blame here.
absl::StatusOr<GpuDevice*> OpenDevice(const trial::GpuCode& code) {
  static auto* const kOpen = new std::map<std::pair<bool, std::string>, GpuDevice*>;
  GpuDevice*& device = (*kOpen)[{code.is_cuda(), code.device()}];
  if (device != nullptr) return device;
  HoneError error;
  runtime::GpuList list;
  const runtime::GpuDriver& driver = DriverFor(code.is_cuda());
  if (ListGpus(driver, list, &error) != HONE_OK)
    return absl::FailedPreconditionError(error.message);
  const runtime::GpuInfo& info = ChooseGpu(list, code.device().c_str(), code.architecture());
  if (code.device() != info.name.data()) {
    return absl::FailedPreconditionError(
        absl::StrCat("it has no ", driver.name, " device ", code.device()));
  }
  if (driver.open(info, device, &error) != HONE_OK)
    return absl::FailedPreconditionError(error.message);
  return device;
}

}  // namespace

absl::Status ServeOpenGpu(const trial::GpuCode& device) { return OpenDevice(device).status(); }

absl::Status ServeListGpus(const trial::ListGpus& request, trial::Response& response) {
  HoneError error;
  runtime::GpuList list;
  if (ListGpus(DriverFor(request.is_cuda()), list, &error) != HONE_OK)
    return absl::NotFoundError(error.message);
  for (const runtime::GpuInfo& info : list.devices()) {
    trial::Gpu& gpu = *response.add_gpus();
    gpu.set_name(info.name.data());
    gpu.set_architecture(info.architecture);
    gpu.set_units(info.units);
    gpu.set_max_threads(info.max_threads);
    gpu.set_shared_bytes(info.shared_bytes);
    gpu.set_has_float64(info.has_float64);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<GpuKernel>> GpuKernel::Load(const trial::Program& program) {
  auto kernel = std::make_unique<GpuKernel>();
  HONE_RETURN_IF_ERROR(kernel->Start(program));
  return kernel;
}

// A fault leaves the device unusable for this process, so it counts as a crash.
absl::Status GpuKernel::Check(HoneStatus status) const {
  if (status == HONE_OK) return absl::OkStatus();
  if (status == HONE_OUT_OF_MEMORY) return absl::ResourceExhaustedError(error_.message);
  if (status == HONE_GPU_ERROR) return absl::AbortedError(error_.message);
  // CUDA refuses all code alike, for the driver's age. OpenCL has tried to compile this one.
  return program_.gpu().is_cuda() ? absl::FailedPreconditionError(error_.message)
                                  : absl::InternalError(error_.message);
}

absl::Status GpuKernel::Start(const trial::Program& program) {
  program_ = program;
  const trial::GpuCode& code = program_.gpu();
  HONE_ASSIGN_OR_RETURN(GpuDevice* const device, OpenDevice(code));
  void* module = nullptr;
  HONE_RETURN_IF_ERROR(Check(device->Load(
      {code.text().c_str(), code.cubin().data(), code.architecture(), code.toolkit_version()},
      module, &error_)));
  module_.reset(module, [device](void* loaded) { device->Unload(loaded); });
  for (const trial::Argument& argument : program.arguments()) {
    void* buffer = nullptr;
    HONE_RETURN_IF_ERROR(Check(device->Allocate(argument.bytes(), buffer, &error_)));
    buffers_.emplace_back(buffer, [device](void* allocated) { device->Free(allocated); });
  }
  runtime::GpuStream* stream = nullptr;
  HONE_RETURN_IF_ERROR(Check(device->OpenStream(stream, &error_)));
  stream_.reset(stream, [](runtime::GpuStream* opened) { opened->Release(); });
  return absl::OkStatus();
}

absl::Status GpuKernel::Upload(std::span<void* const> arguments) {
  for (int i = 0; i < program_.arguments_size(); ++i) {
    HONE_RETURN_IF_ERROR(Check(stream_->Upload({buffers_[i].get()}, arguments[i],
                                               program_.arguments(i).bytes(), &error_)));
  }
  return Check(stream_->Wait(&error_));
}

absl::Status GpuKernel::Record(int calls) {
  std::vector<runtime::DeviceAddress> arguments;
  for (const std::shared_ptr<void>& buffer : buffers_) arguments.push_back({buffer.get()});
  std::vector<runtime::GpuLaunch> launches;
  for (int call = 0; call < calls; ++call) {
    for (const trial::Phase& phase : program_.phases()) {
      launches.push_back({module_.get(), phase.function().c_str(), arguments, phase.tasks(),
                          phase.threads(), phase.shared_bytes(), program_.symbols()});
    }
  }
  return Check(stream_->Record(launches, &error_));
}

absl::Status GpuKernel::Run(std::span<void* const> arguments) {
  timed_calls_ = 0;
  HONE_RETURN_IF_ERROR(Upload(arguments));
  HONE_RETURN_IF_ERROR(Record(1));
  HONE_RETURN_IF_ERROR(Check(stream_->Replay(&error_)));
  for (int i = 0; const trial::Argument& argument : program_.arguments()) {
    if (argument.scope() == trial::Argument::OUTPUT) {
      HONE_RETURN_IF_ERROR(
          Check(stream_->Download(arguments[i], {buffers_[i].get()}, argument.bytes(), &error_)));
    }
    ++i;
  }
  return Check(stream_->Wait(&error_));
}

absl::StatusOr<double> GpuKernel::Time(std::span<void* const> arguments) {
  int64_t nanoseconds = 0;
  if (timed_calls_ == 0) {
    HONE_RETURN_IF_ERROR(Upload(arguments));
    // Starting a graph takes as long as a small kernel, and events tick in half microseconds. The
    // count depends on no timing, so that both sides of a comparison share those costs alike.
    constexpr int kCallsInAGraph = 8;
    const int calls = program_.gpu().is_cuda() ? kCallsInAGraph : 1;
    HONE_RETURN_IF_ERROR(Record(calls));
    timed_calls_ = calls;
  }
  HONE_RETURN_IF_ERROR(Check(stream_->Time(nanoseconds, &error_)));
  return 1e-9 * static_cast<double>(std::max<int64_t>(nanoseconds, 1)) / timed_calls_;
}

}  // namespace hone::rpc
