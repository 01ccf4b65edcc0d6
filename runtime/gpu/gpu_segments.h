// Runs the VM's segments on a GPU. The VM's values stay in the host's memory, where it reads sizes
// and conditions. A segment copies its inputs in and its outputs out. Weights, and the rows that a
// state already had, stay on the device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/gpu/gpu_model.h"
#include "runtime/stream.h"

namespace hone::runtime {

class GpuSegments {
 public:
  explicit GpuSegments(const GpuModel& model) : model_(model) {}
  HoneStatus Open(HoneError* error);
  void Release();

  // For the next run. The first `given_bytes` have their values, and kernels write the rest.
  void Bind(size_t slot, const VmValue& value, size_t given_bytes) {
    slots_[slot].data = value.data;
    slots_[slot].bytes = value.bytes;
    slots_[slot].given_bytes = given_bytes;
  }

  // Returns when the outputs are complete. With `nanoseconds`, it adds to each phase's time.
  HoneStatus Run(const VmSegment& segment, const int64_t* sizes, std::span<StateTensor> states,
                 int64_t* nanoseconds, HoneError* error);

 private:
  // It only grows, so that its address seldom changes.
  struct Memory {
    void* buffer;
    size_t capacity;
  };
  struct Slot {
    std::byte* data;
    size_t bytes;
    size_t given_bytes;
    Memory own;
    StateTensor* state;  // The one that it is, or null.
    DeviceAddress address;
  };

  HoneStatus Reserve(Memory& memory, size_t bytes, HoneError* error);
  HoneStatus Place(std::span<Slot> slots, std::span<StateTensor> states, HoneError* error);
  HoneStatus Record(const VmSegment& segment, const int64_t* sizes, GpuStream& stream,
                    HoneError* error);
  HoneStatus Enqueue(const VmSegment& segment, std::span<Slot> slots, GpuStream& stream,
                     bool is_timed, HoneError* error);

  const GpuModel& model_;
  Memory arena_ = {};
  Memory open_arena_ = {};
  HeapArray<Memory> states_;
  HeapArray<Slot> slots_;
  HeapArray<GpuStream*> streams_;  // By a segment's first phase, so that each keeps its graph.
  HeapArray<DeviceAddress> arguments_;
  HeapArray<GpuLaunch> launches_;
  HeapArray<int64_t> times_;
  HeapArray<CheckReport> reports_;
};

}  // namespace hone::runtime
