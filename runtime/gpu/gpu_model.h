// The halves of the API's models and contexts that live on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/checks.h"
#include "runtime/gpu/driver.h"
#include "runtime/gpu/heap.h"

namespace hone::runtime {

// The device, with the program's code and weights on it.
class GpuModel {
 public:
  HoneStatus Open(HoneError* error);
  void Release();

  GpuDevice& device() const { return *device_; }
  void* weights() const { return weights_; }
  // `arguments` are all of the program's.
  GpuLaunch LaunchOf(size_t phase, std::span<const DeviceAddress> arguments, int64_t blocks,
                     const int64_t* symbols) const;

 private:
  GpuDevice* device_ = nullptr;
  void* weights_ = nullptr;
  HeapArray<void*> modules_;
};

// A stream and the memory of one run. Tensors are numbered as in Program.
class GpuContext {
 public:
  explicit GpuContext(const GpuModel& model) : model_(model) {}
  HoneStatus Open(HoneError* error);
  void Release();

  int cuda_ordinal() const { return model_.device().cuda_ordinal(); }
  bool is_on_device(size_t tensor) const { return tensors_[tensor].is_on_device; }
  void SetOnDevice(size_t tensor, bool is_on_device) {
    tensors_[tensor].is_on_device = is_on_device;
  }

  // Copies the tensors that are on the host, and returns when the outputs are complete. With
  // `nanoseconds`, it stores each phase's time.
  HoneStatus Run(std::byte* const* data, int64_t* nanoseconds, HoneError* error);

 private:
  struct Tensor {
    bool is_on_device;
    void* copy;      // Stands in on the device for memory of the host's.
    void* recorded;  // What the stream's launches use.
  };

  HoneStatus Record(HoneError* error);
  HoneStatus Enqueue(std::byte* const* data, int64_t* nanoseconds, HoneError* error);

  const GpuModel& model_;
  GpuStream* stream_ = nullptr;
  void* arena_ = nullptr;
  HeapArray<Tensor> tensors_;
  HeapArray<CheckReport> reports_;
  bool is_recorded_ = false;
};

}  // namespace hone::runtime
