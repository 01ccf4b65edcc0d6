#include "runtime/gpu/gpu_model.h"

#include <cstdlib>

#include "runtime/program.h"

// The C++ library would define it.
extern "C" void __cxa_pure_virtual() { abort(); }  // NOLINT(readability-identifier-naming)

namespace hone::runtime {

HoneStatus GpuModel::Open(HoneError* error) {
  const GpuProgram& program = *ThisProgram().gpu;
  GpuList list;
  HONE_TRY(ListGpus(*program.driver, list, error));
  HONE_TRY(
      program.driver->open(ChooseGpu(list, program.device, program.architecture), device_, error));
  HONE_TRY(modules_.Reset(program.module_count, error));
  for (size_t i = 0; i < modules_.size(); ++i)
    HONE_TRY(device_->Load(program.modules[i], modules_[i], error));

  HONE_TRY(device_->Allocate(ThisProgram().info.weight_bytes, weights_, error));
  GpuStream* stream = nullptr;
  HONE_TRY(device_->OpenStream(stream, error));
  HoneStatus status =
      stream->Upload({weights_}, ThisProgram().weights, ThisProgram().info.weight_bytes, error);
  if (status == HONE_OK) status = stream->Wait(error);
  stream->Release();
  return status;
}

GpuLaunch GpuModel::LaunchOf(size_t phase, std::span<const DeviceAddress> arguments, int64_t blocks,
                             const int64_t* symbols) const {
  const GpuPhase& own = ThisProgram().gpu->phases[phase];
  return {modules_[own.module],
          own.function,
          arguments.subspan(ThisProgram().phases[phase].first_argument, own.argument_count),
          blocks,
          own.threads,
          own.shared_bytes,
          {symbols, own.symbol_count}};
}

void GpuModel::Release() {
  if (device_ != nullptr) {
    for (void* module : modules_) device_->Unload(module);
    device_->Free(weights_);
    device_->Release();
  }
  Delete(this);
}

HoneStatus GpuContext::Open(HoneError* error) {
  GpuDevice& device = model_.device();
  HONE_TRY(device.OpenStream(stream_, error));
  HONE_TRY(device.Allocate(ThisProgram().info.arena_bytes, arena_, error));
  HONE_TRY(reports_.Reset(ThisProgram().check_count, error));
  HONE_TRY(tensors_.Reset(ThisProgram().tensor_count(), error));
  for (size_t i = 0; i < tensors_.size(); ++i)
    HONE_TRY(device.Allocate(ThisProgram().tensors[i].bytes, tensors_[i].copy, error));
  return HONE_OK;
}

void GpuContext::Release() {
  if (stream_ != nullptr) stream_->Release();
  for (const Tensor& tensor : tensors_) model_.device().Free(tensor.copy);
  model_.device().Free(arena_);
  Delete(this);
}

HoneStatus GpuContext::Record(HoneError* error) {
  HeapArray<DeviceAddress> arguments;
  HeapArray<GpuLaunch> launches;
  HONE_TRY(arguments.Reset(ThisProgram().argument_count, error));
  HONE_TRY(launches.Reset(ThisProgram().phase_count, error));
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto [region, offset] = ThisProgram().arguments[i];
    arguments[i] = {region == kArenaRegion ? arena_ : model_.weights(), offset};
    if (region >= kFirstTensorRegion)
      arguments[i].buffer = tensors_[region - kFirstTensorRegion].recorded;
  }
  for (size_t i = 0; i < launches.size(); ++i) {
    const ProgramPhase& phase = ThisProgram().phases[i];
    launches[i] = model_.LaunchOf(i, arguments, phase.tasks, phase.symbols);
  }

  HONE_TRY(stream_->Record(launches, error));
  is_recorded_ = true;
  return HONE_OK;
}

HoneStatus GpuContext::Enqueue(std::byte* const* data, int64_t* nanoseconds, HoneError* error) {
  for (size_t i = 0; Tensor& tensor : tensors_) {
    void* const address = tensor.is_on_device ? data[i] : tensor.copy;
    if (std::exchange(tensor.recorded, address) != address) is_recorded_ = false;
    ++i;
  }
  if (!is_recorded_) HONE_TRY(Record(error));
  for (size_t i = 0; i < ThisProgram().info.input_count; ++i) {
    if (!is_on_device(i))
      HONE_TRY(stream_->Upload({tensors_[i].copy}, data[i], ThisProgram().tensors[i].bytes, error));
  }
  HONE_TRY(nanoseconds == nullptr ? stream_->Replay(error) : stream_->Profile(nanoseconds, error));
  for (size_t i = ThisProgram().info.input_count; i < tensors_.size(); ++i) {
    if (!is_on_device(i))
      HONE_TRY(
          stream_->Download(data[i], {tensors_[i].copy}, ThisProgram().tensors[i].bytes, error));
  }
  if (reports_.empty()) return HONE_OK;
  return stream_->Download(reports_.data(), {arena_}, reports_.size_bytes(), error);
}

HoneStatus GpuContext::Run(std::byte* const* data, int64_t* nanoseconds, HoneError* error) {
  const HoneStatus status = Enqueue(data, nanoseconds, error);
  // Even after a failure, nothing may go on using the caller's memory.
  const HoneStatus waited = stream_->Wait(status == HONE_OK ? error : nullptr);
  HONE_TRY(status);
  HONE_TRY(waited);
  return JudgeReports(reports_.data(), 0, reports_.size(), error);
}

}  // namespace hone::runtime
